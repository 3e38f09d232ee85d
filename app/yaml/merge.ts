/**
 * Merges one configuration over another, as Docker Compose does: maps merge, lists add up and scalars are replaced.
 * `!override` replaces a whole value, `!reset` removes a key, and a list item replaces the base's item of the same name.
 */
import { InputError } from '../messages/errors.ts';
import type { FieldPath } from '../messages/field-path.ts';
import { isFields } from '../values/fields.ts';
import { describeProblem, type ConfigDocument, type Location } from './config-file.ts';
import { OVERRIDE, RESET } from './merge-tags.ts';

/** A value, and where it was written. */
interface Located {
  readonly value: unknown;
  readonly document: ConfigDocument;
  readonly path: FieldPath;
  /** For a map or a list, each of whose parts may come from either file. */
  readonly parts?: ReadonlyMap<PropertyKey, Located>;
}

/** `overlay` was read with `mergeTags`. A problem in the result is reported in the file that the value came from. */
export function mergeDocuments(base: ConfigDocument, overlay: ConfigDocument): ConfigDocument {
  const rootOf = (document: ConfigDocument): Located => ({ value: document.value, document, path: [] });
  const merged = merge(rootOf(base), rootOf(overlay));
  return { value: merged.value, isEmpty: base.isEmpty, locate: (path) => locate(merged, path) };
}

function merge(base: Located | undefined, overlay: Located): Located {
  const { value } = overlay;
  if (hasTag(overlay, RESET)) refuse(overlay, `has ${RESET}, which only removes a key. Use ${OVERRIDE}.`);
  if (isFields(value) && OVERRIDE in value) return merge(undefined, { ...overlay, value: value[OVERRIDE] });
  if (isFields(value)) return mergeMaps(isFields(base?.value) ? partsOf(base) : [], overlay);
  if (Array.isArray(value)) return mergeLists(Array.isArray(base?.value) ? partsOf(base) : [], overlay);
  // A key whose lines have all been commented out, or moved to the base, adds nothing.
  return value === null && base?.value instanceof Object ? base : overlay;
}

function mergeMaps(baseParts: [PropertyKey, Located][], overlay: Located): Located {
  const parts = new Map(baseParts);
  for (const [key, part] of partsOf(overlay)) {
    if (!hasTag(part, RESET)) parts.set(key, merge(parts.get(key), part));
    else if (!parts.delete(key)) refuse(part, `has ${RESET}, but the base has no such key to remove.`);
  }
  const value = Object.fromEntries([...parts].map(([key, part]) => [key, part.value]));
  return { ...overlay, value, parts };
}

function mergeLists(baseParts: [PropertyKey, Located][], overlay: Located): Located {
  const items = baseParts.map(([, item]) => item);
  const inBase = new Map(items.map(({ value }, index) => [identityOf(value), index]));
  for (const [, part] of partsOf(overlay)) {
    const item = merge(undefined, part);
    const identity = identityOf(item.value);
    // Each item of the base is replaced once, so that a name given twice in the overlay stays visible.
    const index = inBase.get(identity) ?? items.length;
    inBase.delete(identity);
    items[index] = item;
  }
  return { ...overlay, value: items.map(({ value }) => value), parts: new Map(items.entries()) };
}

/** Two items are the same if they have the same name or, without one, the same content. */
function identityOf(item: unknown): string {
  return JSON.stringify(isFields(item) && typeof item.name === 'string' ? { name: item.name } : item);
}

function partsOf({ value, document, path }: Located): [PropertyKey, Located][] {
  const entries = Array.isArray(value) ? [...value.entries()] : Object.entries(value as object);
  return entries.map(([key, part]) => [key, { value: part as unknown, document, path: [...path, key] }]);
}

function hasTag({ value }: Located, tag: string): boolean {
  return isFields(value) && tag in value;
}

function locate(node: Located, path: FieldPath): Location {
  const part = path.length > 0 && node.parts?.get(path[0]!);
  return part ? locate(part, path.slice(1)) : node.document.locate([...node.path, ...path]);
}

function refuse({ document, path }: Located, message: string): never {
  throw new InputError(describeProblem(document, { path, message }));
}
