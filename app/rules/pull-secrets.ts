/**
 * Gives a new Pod a reference to each pull secret that one of its images needs. It runs after the rules that change
 * images, so it goes by what will be pulled.
 */
import {
  ITEM_LIMIT,
  TRUE,
  and,
  assumeSize,
  choose,
  equals,
  exists,
  fieldOr,
  isIn,
  list,
  listAt as celListAt,
  not,
  or,
  record,
  size,
  sizeAtMost,
} from '../cel/build.ts';
import type { Condition } from '../cel/tree.ts';
import { SPEC, addItems, type Change, type Draft } from '../gate/change.ts';
import { isCovered } from '../gate/image-names.ts';
import { MAX_TEXT_LENGTH, namesIn, podImages } from '../gate/image-uses.ts';
import type { Match } from '../gate/match.ts';
import { isInNamespaces, isNamedIn } from '../gate/namespaces.ts';
import { changeOfPods } from '../gate/pod-images.ts';
import { OLD_OBJECT } from '../gate/request.ts';
import { POD } from '../kubernetes/workloads.ts';
import { resolveImage } from '../policy/images.ts';
import type { Policy } from '../policy/policy.ts';
import type { PullSecret } from '../policy/pull-secrets.ts';
import { listAt, withValue } from './objects.ts';
import { imageModes, isChangeablePod, newImagesIn } from './pods.ts';
import type { Rule } from './rule.ts';

const REFERENCES = ['spec', 'imagePullSecrets'];
/** A Pod with more references calls the webhook. */
const MAX_REFERENCES = 32;
const OWN_REFERENCES = celListAt(SPEC, 'imagePullSecrets');

export const pullSecrets: Rule = {
  name: 'pull-secrets',
  subject: 'workloads',
  match,
  changes: { pods: change },
  mutate(request, { policy, namespace }) {
    const { operation, object } = request;
    if (policy.pullSecrets.length === 0 || operation !== 'CREATE' || !isChangeablePod(request))
      return undefined;

    const images = newImagesIn(request, POD)
      .filter(({ image }) => !policy.images?.placeholders.includes(image))
      .map(({ image }) => resolveImage(policy.images, image));
    const references = listAt(object, REFERENCES);
    const missing = policy.pullSecrets.filter(
      ({ name, registries, namespaces }) =>
        images.some((image) => !('malformed' in image) && registries.match(image)) &&
        !references.some((reference) => reference.name === name) &&
        (namespaces?.has(namespace) ?? true),
    );
    if (missing.length === 0) return undefined;
    return {
      object: withValue(object, REFERENCES, [...references, ...missing.map(({ name }) => ({ name }))]),
    };
  },
};

function change({ pullSecrets, images }: Policy, draft: Draft): Change | undefined {
  if (pullSecrets.length === 0) return undefined;
  const { isReadable, uses } = podImages(images, draft);
  const { variables, imageNames = namesIn(uses) } = draft;
  const names = assumeSize(
    variables.use('imageNames', () => imageNames),
    ITEM_LIMIT,
  );
  const missing = pullSecrets.map(({ name, registries, namespaces }) => {
    const isMissing = and(
      isInNamespaces(namespaces, 'exact'),
      exists(names, 'name', (image) => isCovered(assumeSize(image, MAX_TEXT_LENGTH), registries.patterns)),
      not(refersTo(name)),
    );
    return choose(isMissing, list([record({ name })]), list([]));
  });
  const references = assumeSize(variables.join('missingSecrets', missing), pullSecrets.length);
  return {
    what: 'adds references to pull secrets',
    except: `a Pod with more than ${MAX_REFERENCES} references`,
    scopes: pullSecrets.map(({ namespaces, registries }) => ({
      namespaces,
      imagesUnder: registries.patterns,
    })),
    canApply: and(
      isReadable,
      sizeAtMost(OWN_REFERENCES, MAX_REFERENCES),
      not(isIn('', names)),
      not(equals(size(references), 0)),
    ),
    patch: addItems('imagePullSecrets', references, 'last'),
  };
}

function refersTo(secret: string): Condition {
  return exists(assumeSize(OWN_REFERENCES, MAX_REFERENCES), 'secret', (one) =>
    equals(fieldOr<string>(one, ['name'], ''), secret),
  );
}

/** A webhook's condition cannot see labels, so an entry that chooses by label needs a match with its own selector. */
function match(policy: Policy): Match[] {
  const byLabel = policy.pullSecrets.filter(({ namespaces }) => namespaces?.labels.length);
  const others = policy.pullSecrets.filter((entry) => !byLabel.includes(entry));
  return [
    matchEntries(others, policy),
    ...byLabel.map(({ namespaces, ...entry }) => ({ ...matchEntries([entry], policy), namespaces })),
  ];
}

function matchEntries(entries: readonly PullSecret[], policy: Policy): Match {
  const lacks = (secret: string): Condition =>
    or(not(sizeAtMost(OWN_REFERENCES, MAX_REFERENCES)), not(refersTo(secret)));
  const patterns = entries.flatMap(({ registries }) => registries.patterns);
  const change = changeOfPods('a new Pod lacks a pull secret', policy.images, patterns, (image) =>
    or(
      ...entries.map(({ name, registries, namespaces }) =>
        and(namespaces ? isNamedIn(namespaces) : TRUE, isCovered(image, registries.patterns), lacks(name)),
      ),
    ),
  );
  // With the regions of the image rules, it can share their webhook.
  const shared = { modes: imageModes(policy), failurePolicy: 'Fail' } as const;
  return { ...change, ...shared, condition: and(equals(OLD_OBJECT, null), change.condition) };
}
