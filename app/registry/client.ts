/** What rules ask of registries. Answers are cached, and the last good one stands in while a registry is down. */
import type { Image } from '../images/reference.ts';
import type { ImagePolicy } from '../policy/images.ts';
import type { LookUpContext, ImageRegistry, Signing } from '../rules/image-registry.ts';
import { BusyError, RegistryError, isOutage, timeoutError, withHost } from './errors.ts';
import { LastAnswers } from './last-answers.ts';
import { LookUps, type Query, type LookUpOptions } from './look-ups.ts';
import { FAILURE_TTL_MS, SharedAnswers } from './shared-answers.ts';
import { findSigning } from './signature-search.ts';
import type { Verifiers } from './signature-setup.ts';

/** For our answer to reach the API server. */
const MARGIN_MS = 1000;
const TAG_TTL_MS = 10_000;
/** How long a signature that has been deleted still counts. */
const SIGNED_TTL_MS = 600_000;
const ANSWERS_CACHED = 2000;
export const LAST_ANSWERS_KEPT = 5000;
const STALLED = new RegistryError('has stopped answering', { unreachable: true });

export type LookUpKind = 'tag' | 'signature';

export interface LookUpEvent {
  readonly kind: LookUpKind;
  readonly image: Image;
  /** Absent if the registry gave an answer. */
  readonly error?: RegistryError;
  readonly seconds: number;
}

export interface ClientOptions extends LookUpOptions {
  /** Needed if the policy has keyless signers or conditions on attestations. */
  readonly verifiers?: Verifiers;
  /** Called for each look-up that went to a registry. */
  readonly onLookUp?: (event: LookUpEvent) => void;
  readonly onStaleAnswer?: (image: Image) => void;
}

interface Cache<T> {
  readonly kind: LookUpKind;
  readonly recent: SharedAnswers<T>;
  readonly last: LastAnswers<T>;
  /** Whether an answer lets an image run. Only those are used during an outage. */
  readonly isGood: (value: T) => boolean;
}

export function createClient(images: ImagePolicy, options: ClientOptions): ImageRegistry {
  const { logins, isCommand, onLookUp, onStaleAnswer } = options;
  const lookUps = new LookUps(images, options);
  const digests = cacheOf<string>('tag', TAG_TTL_MS, () => true);
  const signings = cacheOf<Signing>('signature', SIGNED_TTL_MS, ({ kind }) => kind === 'signed');

  function lookUp<T>(
    cache: Cache<T>,
    question: string,
    image: Image,
    lookUpContext: LookUpContext,
    query: Query<T>,
  ): Promise<T> {
    const { namespace, deadline } = lookUpContext;
    const key = `${image.host}/${image.path} ${question} ${logins.scopeOf(image, namespace)}`;
    const cached = cache.recent.cached(key);
    // Namespaces do not wait for each other's look-ups: one may be at the back of a long queue.
    const answer =
      cached ??
      cache.recent.get(key, () => askInTurn(cache, key, image, namespace, query), isCommand ? '' : namespace);
    if (isCommand) return answer;

    cache.last.markUsed(key, namespace);
    return new Promise((resolve, reject) => {
      let settled = false;
      /** Whether the last answer could stand in for this failure. */
      const useLastAnswer = (error: Error): boolean => {
        const last = !settled && lookUpContext.onStaleAnswer && isOutage(error) && cache.last.get(key);
        if (!last) return false;
        settled = true;
        onStaleAnswer?.(image);
        lookUpContext.onStaleAnswer(`${error.message}, and its last answer is ${ageOf(last.at)} old`);
        resolve(last.value);
        return true;
      };
      const timely = cached ?? before(deadline, answer, image.host);
      const stopWatching = cached
        ? undefined
        : lookUps.stalls.watch(image, () => useLastAnswer(withHost(image.host, STALLED)));
      void timely
        .then(resolve, (error: Error) => useLastAnswer(error) || reject(error))
        .finally(stopWatching);
    });
  }

  function askInTurn<T>(
    cache: Cache<T>,
    key: string,
    image: Image,
    namespace: string,
    query: Query<T>,
  ): Promise<T> {
    const { kind, recent, last, isGood } = cache;
    const askRegistry = async (): Promise<T> => {
      const started = performance.now();
      let error: RegistryError | undefined;
      try {
        const value = await lookUps.run(image, namespace, query);
        if (isGood(value)) last.set(key, value, namespace);
        else last.forget(key);
        return value;
      } catch (cause) {
        error = withHost(image.host, cause);
        // After a 404 or a refusal, a later outage must not bring the old answer back.
        if (!isOutage(error) && !(error instanceof BusyError)) last.forget(key);
        throw error;
      } finally {
        onLookUp?.({ kind, image, error, seconds: (performance.now() - started) / 1000 });
      }
    };
    // Another namespace may have got the answer while this one waited.
    return lookUps.inTurn(image, namespace, () => recent.cached(key) ?? askRegistry());
  }

  return {
    isCommand,
    digestOf(image, lookUpContext) {
      const tag = image.tag ?? 'latest';
      return lookUp(digests, tag, image, lookUpContext, (repository) => repository.digestOf(tag));
    },
    signingOf(image, requirement, lookUpContext) {
      const { digest } = image;
      return lookUp(signings, `${digest} ${requirement.id}`, image, lookUpContext, (repository) =>
        findSigning(repository, { ...requirement, digest, verifiers: options.verifiers }),
      );
    },
  };
}

function cacheOf<T>(kind: LookUpKind, ttl: number, isGood: (value: T) => boolean): Cache<T> {
  const recent = new SharedAnswers<T>(ANSWERS_CACHED, (value) => (isGood(value) ? ttl : FAILURE_TTL_MS));
  return { kind, recent, last: new LastAnswers(LAST_ANSWERS_KEPT), isGood };
}

/** Gives up for this caller alone. The look-up goes on, so that the pod's next try finds its answer. */
function before<T>(deadline: number, answer: Promise<T>, host: string): Promise<T> {
  const left = Math.max(0, deadline - Date.now());
  const wait = left - Math.min(MARGIN_MS, left / 4);
  return new Promise((resolve, reject) => {
    // Not an outage: the time may have gone in our own queue.
    const timer = setTimeout(() => reject(withHost(host, new BusyError(timeoutError(wait).message))), wait);
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** `40 s`, `12 min` or `3 h`. */
function ageOf(time: number): string {
  const seconds = Math.round((Date.now() - time) / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
