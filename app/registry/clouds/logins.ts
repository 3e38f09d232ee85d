/** Keeps a login from the controller's cloud identity for each registry, and renews it before it ends. */
import { LRUCache } from 'lru-cache';
import type { Image } from '../../images/reference.ts';
import { CLOUDS, type CloudName } from '../../policy/cloud-logins.ts';
import type { ImagePolicy } from '../../policy/images.ts';
import type { Login } from '../docker-config.ts';
import type { Transport } from '../http.ts';
import { SharedAnswers } from '../shared-answers.ts';
import { abortAfter, unlessAborted } from '../signals.ts';
import { loginError, type CloudToken, type GetToken } from './cloud.ts';

/** Each library is large, so it is loaded at the first look-up that needs it. */
const LIBRARIES: Record<CloudName, () => Promise<{ getToken: GetToken }>> = {
  aws: () => import('./aws.ts'),
  gcp: () => import('./gcp.ts'),
  azure: () => import('./azure.ts'),
};
const METADATA_HOSTS = ['169.254.169.254', 'metadata.google.internal', 'metadata.google.internal.'];
const REGISTRIES_KEPT = 200;
/** A token is renewed once half of its life is over, and is no longer used in the last twentieth. */
const [RENEW_AFTER, USE_UNTIL] = [0.5, 0.95];

interface Cached {
  readonly token: CloudToken;
  readonly renewAt: number;
  readonly useUntil: number;
}

/** Gets a login for a look-up, whose time is up when `signal` aborts. */
export type LoginSource = (signal: AbortSignal) => Promise<Login>;

export class CloudLogins {
  readonly #tokens = new LRUCache<string, Cached>({ max: REGISTRIES_KEPT });
  /** Shares a request that is under way, and pauses after a failure. */
  readonly #requests = new SharedAnswers<CloudToken>(REGISTRIES_KEPT, () => 0);

  constructor(
    private readonly entries: ImagePolicy['cloudLogins'],
    private readonly transport: Transport,
    private readonly timeoutMs: number,
    private readonly libraries = LIBRARIES,
  ) {
    if (entries.length > 0) keepMetadataOffProxy();
  }

  /** The source of the image's login, if the policy has one. No token travels over plain HTTP. */
  sourceFor(image: Image): LoginSource | undefined {
    const { host } = image;
    const entry = this.entries.find(
      ({ registries, cloud }) => registries.match(image) && CLOUDS[cloud].host.test(host),
    );
    if (!entry || this.transport.isInsecure(host)) return undefined;
    const source = `images.cloudLogins (${entry.cloud})`;
    return async (signal) => {
      const token = await unlessAborted(this.#tokenFor(entry.cloud, host), signal).catch((error: unknown) => {
        // The look-up's own timeout would blame the registry, which has not been asked yet.
        throw error === signal.reason ? noAnswerFrom(entry.cloud) : error;
      });
      return { ...token, source, listsHost: () => false };
    };
  }

  async #tokenFor(cloud: CloudName, host: string): Promise<CloudToken> {
    const cached = this.#tokens.get(host);
    if (cached && Date.now() < cached.renewAt) return cached.token;
    // No look-up waits for a renewal, or fails with it, while the old token still holds.
    const renewal = this.#requests.get(host, () => this.#renew(cloud, host));
    return cached && Date.now() < cached.useUntil ? cached.token : renewal;
  }

  async #renew(cloud: CloudName, host: string): Promise<CloudToken> {
    const { getToken } = await this.libraries[cloud]();
    const signal = abortAfter(this.timeoutMs, () => noAnswerFrom(cloud));
    const token = await unlessAborted(getToken(host, this.transport, signal), signal);
    const now = Date.now();
    const life = token.expiresAt - now;
    this.#tokens.set(host, { token, renewAt: now + life * RENEW_AFTER, useUntil: now + life * USE_UNTIL });
    return token;
  }
}

function noAnswerFrom(cloud: CloudName): Error {
  return loginError(CLOUDS[cloud].title, { code: 'no answer in time', unreachable: true });
}

/** Google's and Azure's libraries would ask a proxy for the metadata server, and get that machine's identity or none. */
function keepMetadataOffProxy(): void {
  const listed = (process.env.NO_PROXY || process.env.no_proxy || '').split(',').filter(Boolean);
  process.env.NO_PROXY = [...new Set([...listed, ...METADATA_HOSTS])].join();
}
