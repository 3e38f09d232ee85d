/** Reads and changes JSON of unknown shape. Null counts as absent, as it does in the API server. */
import { formatPath, type FieldPath } from '../messages/field-path.ts';
import { isFields, type Fields } from '../values/fields.ts';

export { isFields, type Fields };

const NOTHING = {};

/** The object does not have the shape that its kind promises. */
export class Unreadable extends Error {
  readonly code = 'unreadable-object';

  constructor(
    readonly field: FieldPath,
    expected: string,
  ) {
    super(`the object cannot be read: ${formatPath(field) || 'it'} must be ${expected}`);
  }
}

/** The object is past a stated limit. */
export class TooLarge extends Error {
  readonly code = 'too-large';

  constructor(
    readonly field: FieldPath,
    message: string,
  ) {
    super(message);
  }
}

/** Throws if the root, or anything on the way that is present, is not a map or a list. */
export function valueAt(root: unknown, path: FieldPath): unknown {
  if (!isFields(root)) throw new Unreadable([], 'an object');
  let value: unknown = root;
  for (let depth = 0; depth < path.length && value != null; depth++) {
    const key = path[depth]!;
    const indexed = typeof key === 'number';
    if (!(indexed ? Array.isArray(value) : isFields(value))) {
      throw new Unreadable(path.slice(0, depth), indexed ? 'a list' : 'an object');
    }
    value = Object.hasOwn(value, key) ? (value as Record<PropertyKey, unknown>)[key] : undefined;
  }
  return value ?? undefined;
}

export function fieldsAt(root: unknown, path: FieldPath): Fields | undefined {
  const value = valueAt(root, path);
  if (value === undefined || isFields(value)) return value;
  throw new Unreadable(path, 'an object');
}

export function textAt(root: unknown, path: FieldPath): string | undefined {
  const value = valueAt(root, path);
  if (value === undefined || typeof value === 'string') return value;
  throw new Unreadable(path, 'a string');
}

/** A list of objects. An absent one is empty. */
export function listAt(root: unknown, path: FieldPath): readonly Fields[] {
  const value = valueAt(root, path) ?? [];
  if (Array.isArray(value) && value.every(isFields)) return value;
  throw new Unreadable(path, 'a list of objects');
}

export function annotationOf(object: unknown, key: string): string | undefined {
  return textAt(object, ['metadata', 'annotations', key]);
}

/** A copy with `value` at `path`. Missing parents are made, and everything off the path is shared. */
export function withValue(root: unknown, path: FieldPath, value: unknown): Fields {
  return withValues(root, [[path, value]]);
}

/** The same for many values. Each map or list on their paths is copied only once. */
export function withValues(root: unknown, changes: Iterable<readonly [FieldPath, unknown]>): Fields {
  type Parent = Record<PropertyKey, unknown>;
  const copies = new Set<unknown>();
  const copyOf = (original: unknown): Parent => {
    if (copies.has(original)) return original as Parent;
    // On Node 20, a copy that starts with the spread of the original gets a new hidden class each time it gains a key.
    const copy: unknown = Array.isArray(original)
      ? original.slice()
      : { ...NOTHING, ...(original as Fields) };
    copies.add(copy);
    return copy as Parent;
  };
  const changed = isFields(root) ? copyOf(root) : root;
  for (const [path, value] of changes) {
    // Throws where a parent has the wrong shape.
    valueAt(changed, path);
    let parent = changed as Parent;
    for (const key of path.slice(0, -1)) parent = parent[key] = copyOf(parent[key]);
    parent[path.at(-1)!] = value;
  }
  return changed as Fields;
}
