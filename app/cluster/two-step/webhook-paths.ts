/**
 * Knows the paths that the API server is configured to call, one of which is hidden from pods. They are read from the
 * live webhook configurations, so a replica follows a rotation, its revert or an upgrade in any order and with no
 * restart.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { AdmissionregistrationV1Api } from '@kubernetes/client-node/dist/gen/index.js';
import { hashOf } from '../../hosting/function-config.ts';
import { messageOf } from '../../messages/errors.ts';
import type { Runtime } from '../../runtime.ts';
import { connect, ifFound, type Cluster } from '../api/client.ts';

const READ_TIMEOUT_MS = 3000;
/** An unknown path causes a read, and anybody can call one. */
const PAUSE_BETWEEN_READS_MS = 1000;
const POLL_MS = 30_000;
/** A path is still accepted for this many polls after it was last seen, since an API server's cache may lag. */
const GRACE_POLLS = 3;

/** The returned function rejects if the path is unknown and the configurations cannot be read. */
export function followWebhookPaths(
  name: string,
  { log, signal }: Pick<Runtime, 'log' | 'signal'>,
  pollMs = POLL_MS,
): (path: string) => Promise<boolean> {
  /** By the path's hash, so that the time of a look-up reveals nothing about it. */
  const lastSeen = new Map<string, number>();
  let cluster: Cluster | undefined;

  async function read(): Promise<void> {
    try {
      const paths = await readPaths((cluster ??= connect()), name);
      const now = performance.now();
      for (const path of paths) lastSeen.set(hashOf(path), now);
      for (const [key, seen] of lastSeen) if (now - seen > GRACE_POLLS * pollMs) lastSeen.delete(key);
    } catch (error) {
      log.warn({ cause: messageOf(error) }, 'the webhook configurations cannot be read');
      throw error;
    }
  }

  // Callers share the next read. One that is already under way may have missed the change that they are here for.
  let nextRead: Promise<void> | undefined;
  let pause: Promise<unknown> = Promise.resolve();
  function readSoon(): Promise<void> {
    return (nextRead ??= pause.then(() => {
      nextRead = undefined;
      const reading = read();
      pause = Promise.allSettled([reading]).then(() =>
        sleep(PAUSE_BETWEEN_READS_MS, undefined, { ref: false }),
      );
      return reading;
    }));
  }

  const poll = (): void => void Promise.allSettled([readSoon()]);
  const timer = setInterval(poll, pollMs).unref();
  signal.addEventListener('abort', () => clearInterval(timer));
  poll();

  return async (path) => {
    const key = hashOf(path);
    if (!lastSeen.has(key)) await readSoon();
    return lastSeen.has(key);
  };
}

async function readPaths(cluster: Cluster, name: string): Promise<string[]> {
  const api = cluster.api(AdmissionregistrationV1Api, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
  const configurations = await Promise.all([
    ifFound(api.readMutatingWebhookConfiguration({ name })),
    ifFound(api.readValidatingWebhookConfiguration({ name })),
  ]);
  return configurations
    .flatMap((configuration) => configuration?.webhooks ?? [])
    .map(({ clientConfig: { service, url } }) => (url ? new URL(url).pathname : (service?.path ?? '/')));
}
