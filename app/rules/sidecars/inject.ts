/**
 * Injects sidecar templates into a Pod. An optional template adds only what is missing. A required one replaces any
 * copy of itself that the Pod came with, so that it runs as the policy defines it. A "part" is one of a template's
 * containers, volumes, mounts or variables.
 */
import { isDeepStrictEqual } from 'node:util';
import { STARTUP_LISTS } from '../../kubernetes/workloads.ts';
import type { FieldPath } from '../../messages/field-path.ts';
import type { ImagePolicy } from '../../policy/images.ts';
import { INJECTED_ANNOTATION, type Sidecar } from '../../policy/sidecars.ts';
import { annotationOf, listAt, valueAt, withValue, withValues, type Fields } from '../objects.ts';
import type { Finding, Outcome } from '../rule.ts';
import {
  clash,
  hasRepositoryOf,
  hiddenVariables,
  idOf,
  isSameAs,
  missingVolumes,
  nameMatchesIn,
  wrongOs,
  type NameMatch,
} from './clashes.ts';

/** A list in the Pod, and its new items. */
type ListChange = [FieldPath, Fields[]];

/** A container that the Pod's author wrote. */
interface OwnContainer {
  readonly path: FieldPath;
  readonly isInit: boolean;
}

export function inject(
  original: unknown,
  wanted: readonly Sidecar[],
  images: ImagePolicy | undefined,
): Outcome {
  const annotated = new Set(annotationOf(original, INJECTED_ANNOTATION)?.split(','));
  // Nobody sees the warnings of a Pod that a controller creates, so those Pods need not call the webhook to get one.
  const showsWarnings = listAt(original, ['metadata', 'ownerReferences']).length === 0;
  const addedBy = new Map<Fields, Sidecar>();
  const findings: Finding[] = [];
  const injected: string[] = [];
  let pod = original;
  let nextInitContainer = 0;

  for (const [index, sidecar] of wanted.entries()) {
    const isAnnotated = annotated.has(sidecar.name);
    const containers = STARTUP_LISTS.flatMap((list) =>
      nameMatchesIn(pod, ['spec'], list, sidecar.containers),
    );
    const isCopy = ({ item, part, list }: NameMatch): boolean =>
      !addedBy.has(item) && (isAnnotated || list === sidecar.list) && hasRepositoryOf(item, part, images);
    const isPresent = (part: Fields): boolean =>
      containers.some((one) => one.part === part && ((isAnnotated && !addedBy.has(one.item)) || isCopy(one)));
    if (!sidecar.required && (isAnnotated || containers.length > 0) && sidecar.containers.every(isPresent)) {
      injected.push(sidecar.name);
      continue;
    }

    const own = ownContainersOf(pod, wanted, images);
    const replacesCopy =
      sidecar.required && (sidecar.containers.length === 0 ? isAnnotated : containers.some(isCopy));
    const clashing = [
      ...containers.filter(
        (one) => !(sidecar.required && isCopy(one)) && !isDeepStrictEqual(one.item, one.part),
      ),
      ...otherNameMatches(pod, sidecar, own).filter(
        ({ item, part }) => !(replacesCopy && !addedBy.has(item)) && !isSameAs(item, part),
      ),
    ];
    const obstacles = [
      ...wrongOs(sidecar, pod),
      ...clashing.map((one) => clash(sidecar, one, addedBy.get(one.item))),
      ...missingVolumes(sidecar, pod, wanted.slice(index)),
    ];
    for (const obstacle of obstacles) findings.push(obstacle);
    if (obstacles.length > 0) continue;

    if (showsWarnings && sidecar.env.length > 0) {
      const application = own.filter(({ isInit }) => !isInit).map(({ path }) => valueAt(pod, path) as Fields);
      findings.push(...application.flatMap((container) => hiddenVariables(sidecar, container)));
    }
    pod = withValues(pod, ownContainerChanges(pod, sidecar, own));
    pod = withValues(pod, specChanges(pod, sidecar, nextInitContainer, addedBy));
    for (const part of [...sidecar.containers, ...sidecar.volumes, ...sidecar.volumeMounts, ...sidecar.env])
      addedBy.set(part, sidecar);
    nextInitContainer = listAt(pod, ['spec', 'initContainers']).findLastIndex((one) => addedBy.has(one)) + 1;
    injected.push(sidecar.name);
  }

  if (injected.every((name) => annotated.has(name)) && isDeepStrictEqual(pod, original)) return { findings };
  return {
    findings,
    object: withValue(pod, ['metadata', 'annotations', INJECTED_ANNOTATION], injected.join()),
  };
}

function ownContainersOf(
  pod: unknown,
  wanted: readonly Sidecar[],
  images: ImagePolicy | undefined,
): OwnContainer[] {
  const parts = wanted.flatMap(({ containers }) => containers);
  const names = new Set<unknown>(parts.map(({ name }) => name));
  const isSidecar = (item: Fields): boolean =>
    names.has(item.name) &&
    parts.some((part) => part.name === item.name && hasRepositoryOf(item, part, images));
  return STARTUP_LISTS.flatMap((list) =>
    listAt(pod, ['spec', list]).flatMap((item, index) =>
      isSidecar(item) ? [] : [{ path: ['spec', list, index], isInit: list === 'initContainers' }],
    ),
  );
}

/** The Pod's volumes, mounts and variables that have the name or mount path of one of the template's. */
function otherNameMatches(pod: unknown, sidecar: Sidecar, own: readonly OwnContainer[]): NameMatch[] {
  return [
    ...nameMatchesIn(pod, ['spec'], 'volumes', sidecar.volumes),
    ...own.flatMap(({ path, isInit }) => [
      ...nameMatchesIn(pod, path, 'volumeMounts', mountsFor(sidecar, isInit)),
      // The application's own value for a variable is a setting, and no reason to go without an optional sidecar.
      ...nameMatchesIn(pod, path, 'env', sidecar.required && !isInit ? sidecar.env : []),
    ]),
  ];
}

function ownContainerChanges(pod: unknown, sidecar: Sidecar, own: readonly OwnContainer[]): ListChange[] {
  return own.flatMap(({ path, isInit }) => [
    ...merged(pod, [...path, 'volumeMounts'], sidecar, mountsFor(sidecar, isInit)),
    ...merged(pod, [...path, 'env'], sidecar, isInit ? [] : sidecar.env, sidecar.leadingEnv),
  ]);
}

/**
 * Adds the template's containers and volumes. Native sidecars go at `position` among the init containers, before the
 * Pod's own, which may need them. Classic ones come last.
 */
function specChanges(
  pod: unknown,
  sidecar: Sidecar,
  position: number,
  addedBy: ReadonlyMap<Fields, Sidecar>,
): ListChange[] {
  const names = new Set<unknown>(sidecar.containers.map(({ name }) => name));
  const [init, regular] = STARTUP_LISTS.map((list) => listAt(pod, ['spec', list])) as [Fields[], Fields[]];
  const isKept = (item: Fields): boolean => !names.has(item.name) || addedBy.has(item);
  const missing = sidecar.containers.filter(
    ({ name }) => !init.some((one) => one.name === name && addedBy.has(one)),
  );
  const changes = merged(pod, ['spec', 'volumes'], sidecar, sidecar.volumes);
  if (names.size === 0) return changes;
  if (sidecar.native) {
    changes.push([['spec', 'initContainers'], init.filter(isKept).toSpliced(position, 0, ...missing)]);
    if (!regular.every(isKept)) changes.push([['spec', 'containers'], regular.filter(isKept)]);
  } else {
    changes.push(...merged(pod, ['spec', 'containers'], sidecar, sidecar.containers));
    if (!init.every(isKept)) changes.push([['spec', 'initContainers'], init.filter(isKept)]);
  }
  return changes;
}

function mountsFor({ volumeMounts, mountInInitContainers }: Sidecar, isInit: boolean): readonly Fields[] {
  return isInit && !mountInInitContainers ? [] : volumeMounts;
}

/** The list at `path` with the parts in it. Missing parts go last, or first if they are among `leading`. */
function merged(
  pod: unknown,
  path: FieldPath,
  { required }: Sidecar,
  parts: readonly Fields[],
  leading: readonly Fields[] = [],
): ListChange[] {
  if (parts.length === 0) return [];
  const missing = new Map(parts.map((part) => [idOf(part), part]));
  const ids = new Set(missing.keys());
  const kept = listAt(pod, path).flatMap((item): Fields[] => {
    const part = missing.get(idOf(item));
    missing.delete(idOf(item));
    // Of several items with one name the last would win, so a required part replaces them all.
    if (!required || !ids.has(idOf(item))) return [item];
    return part ? [part] : [];
  });
  const added = [...missing.values()];
  return [
    [
      path,
      [
        ...added.filter((part) => leading.includes(part)),
        ...kept,
        ...added.filter((part) => !leading.includes(part)),
      ],
    ],
  ];
}
