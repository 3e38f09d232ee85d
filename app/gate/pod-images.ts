/** CEL over all the images of a Pod or a workload's template, within the API server's limit on cost. */
import {
  FALSE,
  ITEM_LIMIT,
  TRUE,
  all,
  and,
  assumeSize,
  bind,
  bindValue,
  call,
  choose,
  comment,
  equals,
  escapeRegex,
  field,
  fieldOr,
  index,
  has,
  ifSizeAtMost,
  isIn,
  isOneOf,
  list,
  listAt,
  map,
  matches,
  not,
  or,
  plus,
  size,
  sizeAtMost,
} from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import type { Pattern } from '../images/pattern.ts';
import { DOCKER_HUB } from '../images/reference.ts';
import { CONTAINER_LISTS, POD, type WorkloadKind } from '../kubernetes/workloads.ts';
import { shortHostOf, type ImagePolicy } from '../policy/images.ts';
import { MAX_NAME_LENGTH, fullName, isCovered } from './image-names.ts';
import { POD_IMAGE_CHANGES, type Match } from './match.ts';
import { IS_STATIC_POD, OBJECT, OLD_OBJECT } from './request.ts';

type ImageTest = (image: Cel<string>) => Condition;

/** A container, or a volume that has an image. */
export interface ImageHolder {
  readonly value: Cel;
  readonly isVolume: boolean;
}
type HolderTest = (holder: ImageHolder) => Condition;

/** A pod with longer lists calls the webhook. */
export const MAX_LIST_LENGTH = 500;
/** The longest lists of an ordinary pod. */
const ORDINARY = { containers: 48, initContainers: 12 };
/** Keeps a regex within one line that can be read. */
export const MAX_REGEX_LENGTH = 330;

/** Whether the request is for an ordinary pod, with a few containers and no image elsewhere, whose images all pass. */
export function isOrdinaryPod(kinds: readonly WorkloadKind[], maxLength: number, test: ImageTest): Condition {
  const passes = (container: Cel): Condition =>
    and(has(container, 'image'), ifSizeAtMost(field<string>(container, 'image'), maxLength, test));
  const check = (spec: Cel): Condition => {
    const each = (name: string, max: number, item: string, holds: (item: Cel) => Condition): Condition =>
      ifSizeAtMost(field<unknown[]>(spec, name), max, (items) => all(items, item, holds));
    // The likely side of each `||` comes first. CEL ignores an error on one side when the other side is true.
    return and(
      or(each('containers', ORDINARY.containers, 'container', passes), not(has(spec, 'containers'))),
      or(
        not(has(spec, 'initContainers')),
        each('initContainers', ORDINARY.initContainers, 'container', passes),
      ),
      or(
        each('volumes', MAX_LIST_LENGTH, 'volume', (volume) => not(has(volume, 'image'))),
        not(has(spec, 'volumes')),
      ),
      not(has(spec, 'ephemeralContainers')),
    );
  };
  return kinds.length === 1 ? check(specOf(OBJECT, kinds)) : bind('spec', specOf(OBJECT, kinds), check);
}

/** Whether each image that the request brings passes. It is false for a pod or a name that is too large to read. */
export function allNewImages(kinds: readonly WorkloadKind[], test: ImageTest, only?: HolderTest): Condition {
  return withNewImages(kinds, only, FALSE, (entries, imageOf, isOld) =>
    all(entries, 'image', (entry) => or(isOld(entry), ifSizeAtMost(imageOf(entry), MAX_NAME_LENGTH, test))),
  );
}

/** False for an update of a pod that was too large to read. All of its images then look new, although some may not be. */
export function knowsOldImages(kinds: readonly WorkloadKind[]): Condition {
  return or(
    equals(OLD_OBJECT, null),
    withImages(OLD_OBJECT, kinds, {}, FALSE, () => TRUE),
  );
}

/** The images that are surely new and for which `test` holds, among those that `allNewImages` can read. */
export function newImagesWhere(kinds: readonly WorkloadKind[], test: ImageTest): Cel<string[]> {
  const none = list<string>([]);
  const found = withNewImages(kinds, undefined, none, (entries, imageOf, isOld) =>
    map(entries, 'image', imageOf, (entry) =>
      and(not(isOld(entry)), ifSizeAtMost(imageOf(entry), MAX_NAME_LENGTH, test)),
    ),
  );
  return choose(knowsOldImages(kinds), found, none);
}

/** Whether `test` may hold for one of a Pod's containers, init and ephemeral ones too. */
export function anyContainer(test: (container: Cel) => Condition): Condition {
  return anyImageHolder([POD], ({ value, isVolume }) => (isVolume ? FALSE : test(value)));
}

export function anyImageHolder(kinds: readonly WorkloadKind[], test: HolderTest): Condition {
  return withImages(OBJECT, kinds, { only: test }, TRUE, (images) => not(equals(size(images), 0)));
}

/** Whether the request may bring an image, other than a placeholder, for whose full name `test` holds. */
export function mayBringImage(
  images: ImagePolicy | undefined,
  test: ImageTest,
  { kinds = [POD], only }: { kinds?: readonly WorkloadKind[]; only?: HolderTest } = {},
): Condition {
  const passes: ImageTest = (image) =>
    or(
      isOneOf(image, images?.placeholders ?? []),
      bind('name', fullName(image, shortHostOf(images)), (name) => not(test(name))),
    );
  return not(allNewImages(kinds, passes, only));
}

/** A match for changing Pods that bring an image under the patterns, if `test` also holds for its full name. */
export function changeOfPods(
  when: string,
  images: ImagePolicy | undefined,
  patterns: readonly Pattern[],
  test: ImageTest = () => TRUE,
  only?: HolderTest,
): Match & { condition: Condition } {
  const brings = mayBringImage(images, (name) => and(isCovered(name, patterns), test(name)), { only });
  return {
    phase: 'mutate',
    webhook: 'change-pods',
    resources: POD_IMAGE_CHANGES,
    when,
    imagesUnder: patterns,
    condition: patterns.length > 0 ? and(brings, not(IS_STATIC_POD)) : FALSE,
  };
}

/** A quick test that is true for most Pods with no image under the patterns, and for no other Pod. */
export function hasNoImageUnder(patterns: readonly Pattern[], shortHost: string): Condition {
  // Every way to write an image under a pattern holds this text.
  const clues = patterns.map(({ host, path }) => {
    const literal = host.replace(/^.*\*/, '');
    const mayBeLeftOut = [shortHost, DOCKER_HUB].some((other) => other.endsWith(literal));
    return mayBeLeftOut ? path.replace(/^library(\/|$)/, '') : [literal, path].filter(Boolean).join('/');
  });
  const regex = `(?i)${[...new Set(clues)].map(escapeRegex).join('|')}`;
  if (clues.includes('') || regex.length > MAX_REGEX_LENGTH) return FALSE;
  return comment(
    'A quick test, which spares most pods what follows',
    isOrdinaryPod([POD], MAX_NAME_LENGTH, (image) => not(matches(image, regex))),
  );
}

/** The Pod itself, or a workload's template. */
export function podOf(kinds: readonly WorkloadKind[], root = OBJECT): Cel {
  const [usual = [], ...others] = new Map(
    kinds.map(({ specPath }) => [specPath.join(), specPath.slice(0, -1)]),
  ).values();
  return others.reduce(
    (rest, path) => choose(has(field(root, 'spec'), path[1]!), field(root, ...path), rest),
    field(root, ...usual),
  );
}

function specOf(root: Cel, kinds: readonly WorkloadKind[]): Cel {
  return field(podOf(kinds, root), 'spec');
}

/** As `newImagesIn`. `use` gets an entry for each image, and the ways to read its image and to tell whether it is old. */
function withNewImages<T>(
  kinds: readonly WorkloadKind[],
  only: HolderTest | undefined,
  ifTooLarge: Cel<T>,
  use: (
    entries: Cel<unknown[]>,
    imageOf: (entry: Cel) => Cel<string>,
    isOld: (entry: Cel) => Condition,
  ) => Cel<T>,
): Cel<T> {
  const byName = kinds.includes(POD);
  const imageOf = (entry: Cel): Cel<string> => (byName ? index(entry, 1) : (entry as Cel<string>));
  const none = list<unknown>([]);
  const old = choose(
    equals(OLD_OBJECT, null),
    none,
    withImages(OLD_OBJECT, kinds, { byName }, none, (entries) => entries),
  );
  return bindValue('oldImages', old, (oldImages) =>
    withImages(OBJECT, kinds, { only, byName }, ifTooLarge, (all) =>
      bindValue('images', all, (images) =>
        ifSizeAtMost(
          images,
          ITEM_LIMIT,
          (few) => use(few, imageOf, (entry) => isIn(entry, oldImages)),
          ifTooLarge,
        ),
      ),
    ),
  );
}

/**
 * `use` gets the images or, with `byName`, `[name, image]` for each container and `[name, image, 'volume']` for each
 * image volume, which may have the name of a container.
 */
function withImages<T>(
  root: Cel,
  kinds: readonly WorkloadKind[],
  { only = () => TRUE, byName = false }: { only?: HolderTest; byName?: boolean },
  ifTooLarge: Cel<T>,
  use: (entries: Cel<unknown[]>) => Cel<T>,
): Cel<T> {
  const entryOf = (holder: Cel, image: Cel<string>, ...mark: Cel[]): Cel =>
    byName ? list([fieldOr<string>(holder, ['name'], ''), image, ...mark]) : image;
  const imagesOf = (containers: Cel<unknown[]>, volumes: Cel<unknown[]>): Cel<unknown[]> =>
    plus(
      map(
        assumeSize(containers, MAX_LIST_LENGTH),
        'container',
        (value) => entryOf(value, fieldOr<string>(value, ['image'], '')),
        (value) => only({ value, isVolume: false }),
      ),
      map(
        assumeSize(volumes, MAX_LIST_LENGTH),
        'volume',
        (value) =>
          entryOf(value, fieldOr<string>(field(value, 'image'), ['reference'], ''), call('dyn', 'volume')),
        (value) => and(has(value, 'image'), only({ value, isVolume: true })),
      ),
    );
  return bindValue('spec', specOf(root, kinds), (spec) =>
    bindValue('containers', plus(...CONTAINER_LISTS.map((name) => listAt(spec, name))), (containers) =>
      bindValue('volumes', listAt(spec, 'volumes'), (volumes) =>
        choose(
          sizeAtMost(plus(containers, volumes), MAX_LIST_LENGTH),
          use(assumeSize(imagesOf(containers, volumes), MAX_LIST_LENGTH)),
          ifTooLarge,
        ),
      ),
    ),
  );
}
