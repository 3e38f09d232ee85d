/** The images that a request brings to a Pod, as the variables that the compiled changes share. */
import {
  ITEM_LIMIT,
  and,
  assumeSize,
  call,
  field,
  fieldOr,
  filter,
  has,
  ifSizeAtMost,
  isIn,
  isOneOf,
  listAt,
  literal,
  map,
  mapWithIndex,
  not,
  plus,
  record,
  sizeAtMost,
} from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import type { PolicyVariables } from '../cel/variables.ts';
import type { ImagePolicy } from '../policy/images.ts';
import { mapValues } from '../values/map-values.ts';
import { SPEC, pathOfItem, type Draft } from './change.ts';
import { MAX_NAME_LENGTH, checkedName } from './image-names.ts';
import { isNeverPulled } from './mirrors.ts';
import { MAX_LIST_LENGTH } from './pod-images.ts';
import { OLD_OBJECT } from './request.ts';

export interface PodImages {
  /** Whether the Pod is small enough for `uses` to be read. */
  readonly isReadable: Condition;
  /**
   * In the order of `imagesIn`, without image placeholders. Each has the `image` as written, its full `name` (empty if
   * CEL cannot tell), its JSON `path`, a `key` that is unique in a valid Pod, and whether its pull policy is `never`.
   */
  readonly uses: Cel<unknown[]>;
}

/** Room for a full name after a mirror has made it longer. */
export const MAX_TEXT_LENGTH = 2 * MAX_NAME_LENGTH;

/** For a new Pod. */
export function podImages(images: ImagePolicy | undefined, draft: Draft): PodImages {
  const names = ['containers', 'initContainers', 'volumes'] as const;
  const holders = plus(...names.map((name) => holdersIn(name, draft[name])));
  return usesOf(
    holders,
    names.map((name) => draft[name]),
    images,
    draft.variables,
  );
}

/** For the ephemeral containers of an update. Those that the Pod has already cannot be changed. */
export function debugImages(images: ImagePolicy, { variables }: Draft): PodImages {
  const oldContainers = assumeSize(listAt(field(OLD_OBJECT, 'spec'), 'ephemeralContainers'), MAX_LIST_LENGTH);
  const oldNames = variables.use('oldNames', () => namesIn(oldContainers));
  const containers = listAt(SPEC, 'ephemeralContainers');
  const holders = filter(holdersIn('ephemeralContainers', containers), 'holder', (holder) =>
    not(isIn(field(holder, 'key'), assumeSize(oldNames, MAX_LIST_LENGTH))),
  );
  return usesOf(holders, [containers], images, variables);
}

function usesOf(
  found: Cel<unknown[]>,
  lists: readonly Cel<unknown[]>[],
  images: ImagePolicy | undefined,
  variables: PolicyVariables,
): PodImages {
  const holders = variables.use('imageHolders', () => found);
  const nameOf = (holder: Cel): Cel<string> =>
    ifSizeAtMost(
      field<string>(holder, 'image'),
      MAX_NAME_LENGTH,
      (image) => checkedName(image, images),
      literal(''),
    );
  const uses = variables.use('images', () =>
    map(
      assumeSize(holders, ITEM_LIMIT),
      'holder',
      (holder) => mixedRecord({ ...fieldsOf(holder, 'path', 'key', 'image', 'never'), name: nameOf(holder) }),
      (holder) => not(isOneOf(field(holder, 'image'), images?.placeholders ?? [])),
    ),
  );
  const isReadable = variables.use('hasFewImages', () =>
    and(...lists.map((one) => sizeAtMost(one, MAX_LIST_LENGTH)), sizeAtMost(holders, ITEM_LIMIT)),
  );
  return { isReadable, uses: assumeSize(uses, ITEM_LIMIT) };
}

export function namesIn(uses: Cel<unknown[]>, key = 'name'): Cel<string[]> {
  return map(uses, 'use', (use) => field<string>(use, key));
}

export function textOf(use: Cel, name: string): Cel<string> {
  return assumeSize(field(use, name), MAX_TEXT_LENGTH);
}

/** A map whose values may differ in type. */
export function mixedRecord(fields: Readonly<Record<string, Cel>>): Cel {
  return record(mapValues(fields, (value) => call('dyn', value)));
}

export function fieldsOf(source: Cel, ...names: string[]): Record<string, Cel> {
  return Object.fromEntries(names.map((name) => [name, field(source, name)]));
}

function holdersIn(listName: string, items: Cel<unknown[]>): Cel<unknown[]> {
  const isVolume = listName === 'volumes';
  return mapWithIndex(
    assumeSize(items, MAX_LIST_LENGTH),
    isVolume ? 'volume' : 'container',
    (value, index) =>
      mixedRecord({
        path: pathOfItem(listName, index, isVolume ? '/image/reference' : '/image'),
        key: plus<string>(isVolume ? 'volume/' : '', field(value, 'name')),
        image: fieldOr(value, isVolume ? ['image', 'reference'] : ['image'], ''),
        never: isNeverPulled({ value, isVolume }),
      }),
    isVolume ? (value) => has(value, 'image') : undefined,
  );
}
