import { closest, distance } from 'fastest-levenshtein';

/** Longer than any name that we suggest. It bounds the time that a comparison takes. */
const MAX_LENGTH = 64;

/** The name that somebody who typed this probably meant. By default, up to half of the letters may differ. */
export function nearestName(typed: string, names: readonly string[], maxEdits?: number): string | undefined {
  if (names.length === 0) return undefined;
  const text = typed.slice(0, MAX_LENGTH).toLowerCase();
  const lowerCase = names.map((name) => name.toLowerCase());
  const nearest = closest(text, lowerCase);
  const resembles = distance(text, nearest) <= (maxEdits ?? Math.max(text.length, nearest.length) / 2);
  return resembles ? names[lowerCase.indexOf(nearest)] : undefined;
}
