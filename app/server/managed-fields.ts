/** A pod's `managedFields` take half of the time to parse its review, and no rule on workloads reads them. */
import { fieldsAt } from '../rules/objects.ts';

/**
 * It may end at a `]` within a string. That turns the later quotes inside out, so that the text, or the next key that
 * we put back, cannot parse. Text that does parse has therefore lost whole lists and nothing else.
 */
const LISTS = /,"managedFields":\[[^[\]]*\]/g;
/** A longer review is mostly something else, and is not worth a second copy. */
const MAX_LENGTH = 256 * 1024;

/** As `JSON.parse`, but `metadata.managedFields` of the request's objects may be null. */
export function parseWithoutManagedFields(text: string): unknown {
  if (text.length > MAX_LENGTH) return JSON.parse(text);
  let cuts = 0;
  const lean = text.replace(LISTS, () => (cuts++, ',"managedFields":null'));
  try {
    const review: unknown = JSON.parse(lean);
    // Elsewhere, as in a custom resource's spec, a field of that name may matter.
    if (cuts === 0 || cuts === ['object', 'oldObject'].filter((key) => wasCut(review, key)).length)
      return review;
  } catch {
    // The whole text says whether the fault is its own.
  }
  return JSON.parse(text);
}

function wasCut(review: unknown, object: string): boolean {
  return fieldsAt(review, ['request', object, 'metadata'])?.managedFields === null;
}
