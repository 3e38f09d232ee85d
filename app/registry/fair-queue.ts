/** Shares a fixed number of slots among namespaces and registries, so that none of them can take all. */
import { Tally } from '../values/tally.ts';
import { BusyError } from './errors.ts';

export interface Owner {
  readonly namespace: string;
  readonly host: string;
}

export interface QueueLimits {
  readonly slots: number;
  /** For one namespace at one registry. */
  readonly slotsPerOwner: number;
  /** For one namespace. */
  readonly maxWaiting: number;
}

/** Once twice `maxWaiting` wait in all, each namespace may still have this many waiting. */
const MIN_WAITING = 32;

interface Line extends Owner {
  readonly waiting: Set<() => void>;
  running: number;
}

/**
 * A namespace gets a slot only while it holds fewer than are still free, and a registry while it holds fewer than
 * twice that. With 80 slots, one busy namespace stops at 40 and the next at 20, so a newcomer finds a free one.
 */
export class FairQueue {
  readonly #lines = new Map<string, Line>();
  readonly #runningIn = new Tally();
  readonly #runningAt = new Tally();
  readonly #waitingIn = new Tally();

  constructor(private readonly limits: QueueLimits) {}

  /** Resolves to the function that gives the slot back. Rejects if the line is full, or `signal` ends the wait. */
  acquire(owner: Owner, signal?: AbortSignal): Promise<() => void> {
    const { maxWaiting } = this.limits;
    const key = `${owner.namespace} ${owner.host}`;
    const line = this.#lines.get(key) ?? { ...owner, waiting: new Set(), running: 0 };
    const waiting = this.#waitingIn.of(owner.namespace);
    const full = waiting >= maxWaiting || (waiting >= MIN_WAITING && this.#waitingIn.total >= 2 * maxWaiting);
    if (full && !this.#hasRoomFor(line)) {
      return Promise.reject(new BusyError(`was not asked: this namespace has ${waiting} look-ups waiting`));
    }
    this.#lines.set(key, line);

    return new Promise((resolve, reject) => {
      const leave = (): void => {
        line.waiting.delete(start);
        this.#waitingIn.add(line.namespace, -1);
        signal?.removeEventListener('abort', giveUp);
      };
      const giveUp = (): void => {
        leave();
        if (line.running + line.waiting.size === 0) this.#lines.delete(key);
        reject(new BusyError('was not asked in time, because too many other look-ups were under way'));
      };
      const start = (): void => {
        leave();
        this.#count(line, 1);
        resolve(() => this.#release(key, line));
      };
      line.waiting.add(start);
      this.#waitingIn.add(line.namespace, 1);
      signal?.addEventListener('abort', giveUp);
      if (signal?.aborted) giveUp();
      else if (line.waiting.size === 1 && this.#hasRoomFor(line)) start();
    });
  }

  #release(key: string, released: Line): void {
    this.#count(released, -1);
    // Moving it to the end lets the other lines go first.
    this.#lines.delete(key);
    if (released.running + released.waiting.size > 0) this.#lines.set(key, released);
    for (const line of this.#lines.values()) {
      for (const start of line.waiting) {
        if (!this.#hasRoomFor(line)) break;
        start();
      }
    }
  }

  #hasRoomFor({ namespace, host, running }: Line): boolean {
    const free = this.limits.slots - this.#runningIn.total;
    return (
      running < this.limits.slotsPerOwner &&
      this.#runningIn.of(namespace) < free &&
      this.#runningAt.of(host) < 2 * free
    );
  }

  #count(line: Line, change: number): void {
    line.running += change;
    this.#runningIn.add(line.namespace, change);
    this.#runningAt.add(line.host, change);
  }
}
