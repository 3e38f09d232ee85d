/** Escapes control characters, invisible ones, and those that XML forbids, as `\u202e`. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Cs}\p{Bidi_Control}\u00a0\u200b\ufeff\u2028\u2029\ufffe\uffff]/gu,
    unicodeEscape,
  );
}

/** Indented JSON in which such characters are `\u` escapes, so that it parses to the same value. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(/[^\n -~]+/g, printable);
}

export function unicodeEscape(char: string): string {
  return `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
