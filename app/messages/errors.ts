import { unicodeEscape } from './printable.ts';

/** A mistake in a command line or in a file. The user is shown its message alone, with no stack trace. */
export class InputError extends Error {}

/** A valid request that is turned down, such as a wrong one-time code. It is shown like an InputError. */
export class Refusal extends Error {}

export function messageOf(error: unknown): string {
  const { message = error, errors } = Object(error) as { message?: unknown; errors?: unknown };
  // A connection that failed on each of a host's addresses has no message of its own.
  return message === '' && Array.isArray(errors) ? errors.map(messageOf).join('; ') : String(message);
}

/** Shows a user's text on one line: quoted, with anything but plain ASCII escaped, and cut if it is long. */
export function quote(text: string, limit = 300): string {
  const shown = JSON.stringify(text.length > limit ? `${text.slice(0, limit)}...` : text);
  return shown.replace(/[^ -~]/g, unicodeEscape);
}
