/** A pod's `managedFields` take half of the time to parse its review, and no rule on workloads reads them. */
import { fieldsAt } from '../rules/objects.ts';

const KEY = ',"managedFields":';
/** A longer review is mostly something else, and is not worth a second copy. */
const MAX_LENGTH = 256 * 1024;

/**
 * As `JSON.parse`, but `metadata.managedFields` of the request's objects may be null. Each list is cut at its first
 * `]`. If that ends an inner list or is within a string, the brackets or quotes no longer pair and the parse fails.
 */
export function parseWithoutManagedFields(text: string): unknown {
  const [head, ...rest] = text.length > MAX_LENGTH ? [] : text.split(`${KEY}[`);
  if (rest.length === 0) return JSON.parse(text);
  try {
    const lean = [head, ...rest.map((part) => part.slice(part.indexOf(']') + 1))].join(`${KEY}null`);
    const review: unknown = JSON.parse(lean);
    // Elsewhere, as in a custom resource's spec, a field of that name may matter.
    if (['object', 'oldObject'].filter((key) => wasCut(review, key)).length === rest.length) return review;
  } catch {
    // The whole text says whether the fault is its own.
  }
  return JSON.parse(text);
}

function wasCut(review: unknown, object: string): boolean {
  return fieldsAt(review, ['request', object, 'metadata'])?.managedFields === null;
}
