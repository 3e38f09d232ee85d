/**
 * Runs look-ups at registries, such as for a digest or a signature. Each waits in a queue that is fair to namespaces,
 * tries each login until one is accepted, and is limited in time and bytes.
 */
import { setMaxListeners } from 'node:events';
import { DOCKER_HUB, type Image } from '../images/reference.ts';
import type { ImagePolicy } from '../policy/images.ts';
import { Authorizer } from './authorizer.ts';
import { CloudLogins, type LoginSource } from './clouds/logins.ts';
import type { Login, Logins } from './docker-config.ts';
import { RegistryError, isRefusal, timeoutError, withHost } from './errors.ts';
import { FairQueue, type Owner } from './fair-queue.ts';
import { Transport, type Limits } from './http.ts';
import { Repository } from './repository.ts';
import { Stalls } from './stalls.ts';

/** Within the API server's 10 s, so that the failure is known and cached when the next pod comes. */
const TIMEOUT_MS = 8000;
/** A registry that sends nothing for this long is taken to be down. A healthy one answers in a tenth of it. */
const STALL_MS = 3000;
/** How many run at once: in all, and for one namespace at one registry. */
const CONCURRENCY = { slots: 80, slotsPerOwner: 32 };
/** A look-up that has downloaded more than this goes on only in one of a few slots, which bounds the memory in use. */
const SMALL_BYTES = 128 * 1024;
const LARGE_CONCURRENCY = { slots: 3, slotsPerOwner: 1, maxWaiting: Infinity };
const MAX_BYTES = 24 * 2 ** 20;

export interface LookUpOptions {
  readonly logins: Logins;
  /** True for `check` and `audit`. No API server waits for them, so their look-ups may queue for any length of time. */
  readonly isCommand: boolean;
  /** How many look-ups one namespace may have in the queue. Further ones are refused. */
  readonly maxWaiting: number;
  readonly timeoutMs?: number;
  readonly stallMs?: number;
}

export type Query<T> = (repository: Repository) => Promise<T>;

export class LookUps {
  /** The registries that have stopped answering. */
  readonly stalls = new Stalls();
  readonly #options: Required<LookUpOptions>;
  readonly #transport: Transport;
  readonly #authorizer: Authorizer;
  readonly #clouds: CloudLogins;
  readonly #queue: FairQueue;
  readonly #largeQueue = new FairQueue(LARGE_CONCURRENCY);

  constructor(images: ImagePolicy, options: LookUpOptions) {
    this.#options = { timeoutMs: TIMEOUT_MS, stallMs: STALL_MS, ...options };
    this.#transport = new Transport(images);
    this.#authorizer = new Authorizer(this.#transport, this.#options.timeoutMs);
    this.#clouds = new CloudLogins(images.cloudLogins, this.#transport, this.#options.timeoutMs);
    this.#queue = new FairQueue({ ...CONCURRENCY, maxWaiting: options.maxWaiting });
  }

  /** Calls `work` once the namespace has a slot at the image's registry. */
  async inTurn<T>({ host }: Image, namespace: string, work: () => Promise<T>): Promise<T> {
    const { isCommand, timeoutMs } = this.#options;
    const signal = isCommand ? undefined : AbortSignal.timeout(timeoutMs);
    const release = await this.#queue
      .acquire(this.#ownerOf(host, namespace), signal)
      .catch((error: unknown) => {
        throw withHost(host, error);
      });
    try {
      return await work();
    } finally {
      release();
    }
  }

  async run<T>(image: Image, namespace: string, query: Query<T>): Promise<T> {
    const host = image.host === DOCKER_HUB ? `registry-1.${DOCKER_HUB}` : image.host;
    const registry = new URL(`${this.#transport.isInsecure(host) ? 'http' : 'https'}://${host}`);
    const candidates = await this.#loginsFor(image, namespace);
    const limits = this.#limitsFor(image, namespace);
    try {
      for (let index = 0; ; index++) {
        try {
          const next = candidates[index];
          const login = typeof next === 'function' ? await next(limits.signal) : next;
          const access = { registry, path: image.path, login };
          return await query(new Repository(this.#authorizer, access, limits));
        } catch (error) {
          const refused = error instanceof RegistryError && isRefusal(error);
          if (!refused || index + 1 >= candidates.length) throw error;
        }
      }
    } finally {
      limits.end();
    }
  }

  /** The cloud comes last, and is asked for a login only if the others are refused. */
  async #loginsFor(image: Image, namespace: string): Promise<(Login | LoginSource)[]> {
    const stored = await this.#options.logins.find(image, namespace);
    const fromCloud = this.#clouds.sourceFor(image);
    return fromCloud ? [...stored, fromCloud] : stored;
  }

  /** Whose share of the queue a look-up uses. A command has a single share, whatever namespaces its input names. */
  #ownerOf(host: string, namespace: string): Owner {
    return { host, namespace: this.#options.isCommand ? '' : namespace };
  }

  /** Watches one look-up's time and bytes. `end` stops its remaining requests and gives back its slot. */
  #limitsFor(image: Image, namespace: string): Limits & { end(): void } {
    const { timeoutMs, stallMs, isCommand } = this.#options;
    const controller = new AbortController();
    const { signal } = controller;
    setMaxListeners(0, signal);
    let bytes = 0;
    let slot: Promise<() => void> | undefined;
    let queued = false;

    const silence = setTimeout(() => {
      if (!queued) this.stalls.report(image);
    }, stallMs);
    const timeout = setTimeout(() => {
      if (!(queued && isCommand)) controller.abort(timeoutError(timeoutMs));
    }, timeoutMs);

    const waitForSlot = async (): Promise<() => void> => {
      queued = true;
      const release = await this.#largeQueue.acquire(this.#ownerOf(image.host, namespace), signal);
      queued = false;
      if (isCommand) timeout.refresh();
      silence.refresh();
      return release;
    };
    return {
      signal,
      onData: async (length) => {
        signal.throwIfAborted();
        this.stalls.clear(image);
        silence.refresh();
        bytes += length;
        if (bytes > MAX_BYTES) throw new RegistryError(`sent over ${MAX_BYTES / 2 ** 20} MiB for one image`);
        if (bytes > SMALL_BYTES) await (slot ??= waitForSlot());
      },
      end() {
        controller.abort();
        clearTimeout(silence);
        clearTimeout(timeout);
        slot?.then((release) => release()).catch(() => {});
      },
    };
  }
}
