/**
 * `inject`, for the API server to do. It adds all the templates that a Pod wants, or else none: a Pod with a clash, a
 * warning or an earlier copy of a sidecar is left to the webhook.
 */
import {
  FALSE,
  ITEM_LIMIT,
  TRUE,
  all,
  and,
  assumeSize,
  bind,
  bindValue,
  choose,
  comment,
  equals,
  field,
  fieldOr,
  filter,
  has,
  ifSizeAtMost,
  index,
  isIn,
  listAt,
  map,
  mapWithIndex,
  method,
  not,
  or,
  plus,
  size,
  sizeAtMost,
  startsWith,
} from '../../cel/build.ts';
import type { Cel, Condition } from '../../cel/tree.ts';
import type { PolicyVariables } from '../../cel/variables.ts';
import {
  NO_PATCH,
  SPEC,
  add,
  addItems,
  pathOfItem,
  setAnnotation,
  type Change,
  type Draft,
  type Patch,
} from '../../gate/change.ts';
import { MAX_LIST_LENGTH } from '../../gate/pod-images.ts';
import { OBJECT, annotation } from '../../gate/request.ts';
import { STARTUP_LISTS } from '../../kubernetes/workloads.ts';
import type { Policy } from '../../policy/policy.ts';
import {
  INJECTED_ANNOTATION,
  mountedVolumesOf,
  requirementsOf,
  type Sidecar,
} from '../../policy/sidecars.ts';
import { mustBeSkippedWhenDown } from './look-ups.ts';
import { WantedTemplates, agreesWith, mountIdOf, nameOf, type List } from './parts.ts';
import { hasUncheckedFields, notesOnUncheckedFields } from './unchecked-fields.ts';
import { IS_UNVERIFIED, UNVERIFIED } from './unverified.ts';

const MARK = annotation(INJECTED_ANNOTATION);
const MAX_ENV_SOURCES = 16;

/** One kind of part: when it can go in, and the patch that puts it in. */
interface Step {
  readonly fits: Condition;
  readonly patch?: Patch;
  /** For parts that go into a list of the Pod's spec. */
  readonly insertion?: { readonly list: Sidecar['list'] | 'volumes'; readonly result: List };
}

export function sidecarChange({ sidecars, images }: Policy, draft: Draft): Change | undefined {
  if (sidecars.length === 0) return undefined;
  const { variables } = draft;
  const wanted = new WantedTemplates(sidecars, variables);
  const namesOf = (name: string, only: (sidecar: Sidecar) => boolean): List<string> | undefined =>
    wanted.gather(name, (sidecar) => (only(sidecar) ? [sidecar.name] : []));
  const names = namesOf('templates', () => true)!;
  const containerNames = wanted.parts('containerNames', ({ containers }) =>
    containers.map(({ name }) => ({ name })),
  )?.ids;
  const isTaken = (name: Cel<string>): Condition => isIn(name, ownNames(variables));
  const everyName = (test: (name: Cel<string>) => Condition): Condition =>
    containerNames ? all(containerNames, 'name', test) : TRUE;

  // The patches to the Pod's own containers come first, while those have the indexes that they came with.
  const steps: Step[] = [
    { fits: not(isAny(namesOf('uncheckedTemplates', hasUncheckedFields))) },
    {
      fits: not(or(...sidecars.map((one) => and(isIn(one.name, names), mustBeSkippedWhenDown(one, images))))),
    },
    { fits: runsOnOs(wanted) },
    { fits: everyName((name) => not(isTaken(name))) },
    ...STARTUP_LISTS.flatMap((list) => mounts(list, wanted, variables)),
    ...env(wanted, variables),
    ...volumes(wanted),
    ...STARTUP_LISTS.flatMap((list) => containers(list, wanted)),
  ];
  const isSmall = and(...STARTUP_LISTS.map((name) => sizeAtMost(listAt(SPEC, name), ITEM_LIMIT)));
  const given = method<string>(names, 'join', ',');
  const mayBeForged = and(MARK.isSet, isAny(namesOf('requiredTemplates', ({ required }) => required)));
  return {
    what: 'adds sidecars',
    except:
      'a Pod that clashes with the template, would get a warning, or has a sidecar or the sidecars annotation already',
    notes: notesOnUncheckedFields(sidecars),
    scopes: sidecars.map((one) => ({ namespaces: one.namespaces, objectSelector: requirementsOf(one) })),
    canApply: and(
      isAny(names),
      not(MARK.isSet),
      isSmall,
      ...wanted.conditions,
      ...steps.map(({ fits }) => fits),
    ),
    patch: plus(...steps.flatMap(({ patch }) => patch ?? []), setAnnotation(INJECTED_ANNOTATION, given)),
    otherwise: choose(
      and(mayBeForged, not(IS_UNVERIFIED)),
      comment(
        'Only the webhook can vouch for a required sidecar that the Pod came with',
        setAnnotation(INJECTED_ANNOTATION, plus(MARK.value, UNVERIFIED)),
      ),
      NO_PATCH,
    ),
    isNeeded: and(
      isAny(names),
      or(mayBeForged, not(and(MARK.isSet, equals(MARK.value, given), isSmall, everyName(isTaken)))),
    ),
    leaves: (isApplied) =>
      Object.fromEntries(
        steps
          .flatMap(({ insertion }) => insertion ?? [])
          .map(({ list, result }) => [
            list,
            variables.use(`${list}WithSidecars`, () => choose(isApplied, result, draft[list])),
          ]),
      ),
  };
}

function isAny(items: List | undefined): Condition {
  return items ? not(equals(size(items), 0)) : FALSE;
}

function ownContainers(name: string): List {
  return assumeSize(listAt(SPEC, name), ITEM_LIMIT);
}

function ownNames(variables: PolicyVariables): List<string> {
  const names = variables.use('ownNames', () =>
    map(plus(...STARTUP_LISTS.map(ownContainers)), 'container', nameOf),
  );
  return assumeSize(names, MAX_LIST_LENGTH);
}

function runsOnOs(wanted: WantedTemplates): Condition {
  const systems = wanted.gather('systems', ({ os }) => (os === 'any' ? [] : [os]));
  if (!systems) return TRUE;
  const [selector, key] = [field(SPEC, 'nodeSelector'), 'kubernetes.io/os'];
  const selected = choose<string>(
    and(has(SPEC, 'nodeSelector'), isIn(key, selector)),
    index(selector, key),
    'linux',
  );
  return all(systems, 'os', (os) => equals(os, fieldOr<string>(SPEC, ['os', 'name'], selected)));
}

function containers(listName: Sidecar['list'], wanted: WantedTemplates): Step[] {
  const items = wanted.gather(listName, ({ list, containers }) => (list === listName ? containers : []));
  if (!items) return [];
  return [{ fits: TRUE, ...insert(listName, items, listName === 'containers' ? 'last' : 'first') }];
}

function volumes(wanted: WantedTemplates): Step[] {
  const parts = wanted.parts('volumes', ({ volumes }) => volumes, { shared: true });
  const borrowed = wanted.gather('borrowedVolumes', borrowedVolumesOf);
  if (!parts && !borrowed) return [];
  const own = assumeSize(listAt(SPEC, 'volumes'), MAX_LIST_LENGTH);
  const isPresent = (name: Cel<string>): Condition =>
    or(parts ? isIn(name, parts.ids) : FALSE, isIn(name, map(own, 'volume', nameOf)));
  return [
    {
      fits: and(agreesWith(own, parts), borrowed ? all(borrowed, 'name', isPresent) : TRUE),
      ...(parts && insert('volumes', without(parts.items, own), 'last')),
    },
  ];
}

/** Those that an optional template mounts and does not bring. */
function borrowedVolumesOf(sidecar: Sidecar): string[] {
  if (sidecar.required) return [];
  return mountedVolumesOf(sidecar).filter((name) => !sidecar.volumes.some((volume) => volume.name === name));
}

function mounts(listName: Sidecar['list'], wanted: WantedTemplates, variables: PolicyVariables): Step[] {
  const name = listName === 'containers' ? 'mounts' : 'initMounts';
  const parts = wanted.parts(
    name,
    (one) => (listName === 'containers' || one.mountInInitContainers ? one.volumeMounts : []),
    { id: mountIdOf, shared: true },
  );
  if (!parts) return [];
  return [
    inEachContainer([listName, 'volumeMounts'], name, variables, {
      fits: (own) => agreesWith(own, parts),
      merged: (own) => plus(own, without(parts.items, own)),
    }),
  ];
}

function env(wanted: WantedTemplates, variables: PolicyVariables): Step[] {
  const ids = wanted.parts('envNames', ({ env }) => env.map(({ name }) => ({ name })))?.ids;
  if (!ids) return [];
  // The application's own value wins over that of an optional template.
  const required = wanted.parts('requiredEnv', ({ required, env }) => (required ? env : []));
  // Each template puts its leading variables in front of those of the templates before it.
  const leading = wanted.gather('leadingEnv', ({ leadingEnv }) => leadingEnv, true);
  const trailing = wanted.gather('trailingEnv', ({ env, leadingEnv }) =>
    env.filter((one) => !leadingEnv.includes(one)),
  );
  const merged = (own: List): List =>
    bindValue('names', map(own, 'variable', nameOf), (names) => {
      const missing = (parts: List | undefined): List[] =>
        parts ? [filter(parts, 'part', (part) => not(isIn(nameOf(part), names)))] : [];
      return plus(...missing(leading), own, ...missing(trailing));
    });
  return [
    inEachContainer(['containers', 'env'], 'env', variables, {
      fits: (own) => agreesWith(own, required),
      merged,
    }),
    { fits: variables.use('drawsNoWarning', () => hidesNoEnvFrom(ids)) },
  ];
}

/** As `hiddenVariables`. Nobody reads the warnings of a Pod that has an owner. */
function hidesNoEnvFrom(names: List<string>): Condition {
  const mayHold = (source: Cel, name: Cel<string>): Condition =>
    startsWith(name, assumeSize(fieldOr<string>(source, ['prefix'], ''), 253));
  const hidesNothing = (container: Cel): Condition =>
    ifSizeAtMost(listAt(container, 'envFrom'), MAX_ENV_SOURCES, (sources) =>
      all(sources, 'source', (source) => all(names, 'name', (name) => not(mayHold(source, name)))),
    );
  return or(
    has(field(OBJECT, 'metadata'), 'ownerReferences'),
    all(ownContainers('containers'), 'container', hidesNothing),
  );
}

/** Writes one list anew in each of the Pod's own containers. The variables spread the cost over several expressions. */
function inEachContainer(
  [listName, key]: [Sidecar['list'], string],
  name: string,
  variables: PolicyVariables,
  { fits, merged }: { fits: (own: List) => Condition; merged: (own: List) => List },
): Step {
  const ownList = (container: Cel): List => assumeSize(listAt(container, key), MAX_LIST_LENGTH);
  const own = ownContainers(listName);
  const lists = variables.use(`${name}Merged`, () =>
    map(own, 'container', (container) => bindValue('own', ownList(container), merged)),
  );
  return {
    fits: variables.use(`${name}Fit`, () =>
      all(own, 'container', (container) => bind('own', ownList(container), fits)),
    ),
    patch: mapWithIndex(assumeSize(lists, ITEM_LIMIT), 'items', (items, at) =>
      add(pathOfItem(listName, at, `/${key}`), items),
    ),
  };
}

function insert(list: Sidecar['list'] | 'volumes', items: List, where: 'first' | 'last'): Omit<Step, 'fits'> {
  const own = listAt(SPEC, list);
  const result = where === 'first' ? plus(items, own) : plus(own, items);
  return { patch: addItems(list, items, where), insertion: { list, result } };
}

function without(parts: List, own: List): List {
  return filter(parts, 'part', (part) => not(isIn(part, own)));
}
