import { Tally } from '../values/tally.ts';
import { tooBusy } from './http-error.ts';

/**
 * Shares a fixed amount of heap among the reviews under way, which may each wait seconds for a registry. A review that
 * does not fit is refused, and the API server sends it again.
 */
export class MemoryBudget {
  /** By namespace. */
  readonly #held = new Tally();

  constructor(private readonly bytes: number) {}

  /** For the time before a review is parsed, when its namespace is not known. */
  requireRoom(bytes: number): void {
    if (bytes > this.bytes - this.#held.total) throw tooBusy();
  }

  /**
   * Returns the function that gives the bytes back. A namespace gets no more once it holds as much as is still free,
   * which is about half of the budget if it is alone. So one tenant always leaves room for the others.
   */
  reserve(namespace: string, bytes: number): () => void {
    this.requireRoom(this.#held.of(namespace) + bytes);
    this.#held.add(namespace, bytes);
    return () => this.#held.add(namespace, -bytes);
  }
}
