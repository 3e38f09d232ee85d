/** Answers a registry's challenge: with the login itself for Basic, and with a token from its service for Bearer. */
import { hash } from 'node:crypto';
import { isIP } from 'node:net';
import * as z from 'zod';
import { NAME } from '../kubernetes/names.ts';
import { readJson } from '../values/json.ts';
import type { Login } from './docker-config.ts';
import { RegistryError, isRefusal, timeoutError } from './errors.ts';
import { statusError, type Call, type Reply, type Transport } from './http.ts';
import { SharedAnswers } from './shared-answers.ts';
import { abortAfter } from './signals.ts';

const MAX_TOKEN_BYTES = 32 * 1024;
const TOKENS_KEPT = 200;
/** The specification's default. */
const TOKEN_SECONDS = 60;
const MAX_TOKEN_SECONDS = 300;

/** Alibaba's token services are outside its registries' domains. Customers name other hosts there, such as buckets. */
const ALIBABA_TOKEN_SERVICE = /^dockerauth(-[a-z\d-]+)?(\.(cn|ap|eu|us|me|na)-[a-z\d-]+)?\.aliyuncs\.com$/;

const token = z
  .string()
  .regex(/^[!-~]*$/)
  .nullish();
const tokenReply = z.object({
  token,
  access_token: token,
  expires_in: z.coerce.number().catch(TOKEN_SECONDS),
});

interface Grant {
  readonly authorization?: string;
  readonly seconds: number;
  /** The token service's host, if it was not trusted with the login. */
  readonly untrustedService?: string;
}

export interface Access {
  readonly registry: URL;
  readonly path: string;
  readonly login: Login | undefined;
}

export class Authorizer {
  /** Each is cached for 80% of its life. */
  readonly #grants = new SharedAnswers<Grant>(TOKENS_KEPT, ({ seconds }) => Math.ceil(seconds * 800));

  constructor(
    private readonly transport: Transport,
    private readonly timeoutMs: number,
  ) {}

  /** Sends a request, and answers the registry's challenge if there is one. Rejects on a 401 or a 403. */
  async send(url: URL, call: Call, access: Access): Promise<Reply> {
    const { reply, grant } = await this.#sendAs(access, url, call);
    if (reply.url.origin === access.registry.origin) {
      if (isRefusal(reply)) throw refusal(reply, access, grant?.untrustedService);
      return reply;
    }
    const last = reply.status === 401 ? await this.#sendAnonymously(reply, call) : reply;
    if (!isRefusal(last)) return last;
    throw new RegistryError(
      `redirected to ${last.url.host}, which refused (${last.status}) a request without credentials`,
      { status: last.status },
    );
  }

  /** registry.k8s.io, for one, redirects to another registry, which wants a token of its own for its own path. */
  async #sendAnonymously(challenge: Reply, call: Call): Promise<Reply> {
    const { origin, pathname } = challenge.url;
    const path = /^\/v2\/([^:]+)\/(?:manifests|blobs|referrers)\/[^/]+$/.exec(pathname)?.[1];
    if (path === undefined) return challenge;
    const access = { registry: new URL(origin), path, login: undefined };
    return (await this.#sendAs(access, challenge.url, call)).reply;
  }

  /** Answers a challenge only if it comes from the registry that `access` names. */
  async #sendAs(access: Access, url: URL, call: Call): Promise<{ reply: Reply; grant: Grant | undefined }> {
    const key = hash('sha256', JSON.stringify(access));
    const cached = this.#grants.cached(key);
    let grant = await cached;
    let reply = await this.transport.send(url, { ...call, authorization: grant?.authorization });
    if (reply.status === 401 && reply.url.origin === access.registry.origin) {
      if (cached && this.#grants.cached(key) === cached) this.#grants.forget(key);
      const challenge = reply.headers['www-authenticate'] ?? '';
      grant = await this.#grants.get(key, () => this.#grantFor(challenge, access));
      if (grant.authorization) {
        reply = await this.transport.send(url, { ...call, authorization: grant.authorization });
      }
    }
    return { reply, grant };
  }

  async #grantFor(challenge: string, access: Access): Promise<Grant> {
    const { registry, path, login } = access;
    const bearer = /(?:^|,)\s*Bearer\s(.*)/i.exec(challenge)?.[1];
    if (bearer === undefined) return { authorization: basic(login), seconds: TOKEN_SECONDS };
    if (login?.registryToken)
      return { authorization: `Bearer ${login.registryToken}`, seconds: TOKEN_SECONDS };

    const realm = parameterOf(bearer, 'realm');
    if (!realm || !URL.canParse(realm))
      throw new RegistryError('asked for a token, and named no service for it');
    const url = new URL(realm);
    const sent = login && (belongsTo(url, registry) || login.listsHost(url.host)) ? login : undefined;
    const untrustedService = login && !sent ? url.host : undefined;

    // Our own scope, so that a challenge cannot make us ask for more than to pull.
    const fields = new URLSearchParams({ scope: `repository:${path}:pull` });
    const service = parameterOf(bearer, 'service');
    if (service) fields.set('service', service);
    const reply = await this.#askForToken(url, fields, sent);
    if (isRefusal(reply)) throw refusal(reply, access, untrustedService);
    if (reply.status !== 200) throw statusError(reply);

    const answer = readJson(tokenReply, reply.body);
    const granted = answer?.token || answer?.access_token;
    if (!answer || !granted) throw new RegistryError(`has a token service, ${url.host}, that sent no token`);
    const seconds = Math.min(answer.expires_in > 0 ? answer.expires_in : TOKEN_SECONDS, MAX_TOKEN_SECONDS);
    return { authorization: `Bearer ${granted}`, seconds, untrustedService };
  }

  /** Several look-ups may wait for this one, so it has a time limit of its own. */
  #askForToken(url: URL, fields: URLSearchParams, login: Login | undefined): Promise<Reply> {
    const signal = abortAfter(this.timeoutMs, () => timeoutError(this.timeoutMs));
    const call = { accept: 'application/json', maxBytes: MAX_TOKEN_BYTES, signal };
    if (login?.identityToken) {
      const grant = { grant_type: 'refresh_token', refresh_token: login.identityToken, client_id: NAME };
      const form = new URLSearchParams([...fields, ...Object.entries(grant)]);
      return this.transport.send(url, { ...call, method: 'POST', form });
    }
    for (const [name, value] of fields) url.searchParams.set(name, value);
    return this.transport.send(url, { ...call, authorization: basic(login) });
  }
}

/** The same host or its own domain, as auth.docker.io is to registry-1.docker.io. */
export function belongsTo({ hostname }: URL, registry: URL): boolean {
  if (isIP(registry.hostname)) return hostname === registry.hostname;
  if (registry.hostname.endsWith('.aliyuncs.com') && ALIBABA_TOKEN_SERVICE.test(hostname)) return true;
  const labels = registry.hostname.split('.');
  const parent = labels.slice(1).join('.');
  // The parent counts unless it is a public suffix, such as `com` or `co.uk`.
  const domain = labels.length > 2 && !/^[a-z]{2,3}\.[a-z]{2}$/.test(parent) ? parent : registry.hostname;
  return hostname === domain || hostname.endsWith(`.${domain}`);
}

function parameterOf(challenge: string, name: string): string | undefined {
  const all = [...challenge.matchAll(/\b(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))/g)];
  const found = all.find(([, key]) => key!.toLowerCase() === name);
  return found?.[2] ?? found?.[3];
}

function basic(login: Login | undefined): string | undefined {
  if (login?.password === undefined) return undefined;
  return `Basic ${Buffer.from(`${login.username ?? ''}:${login.password}`).toString('base64')}`;
}

function refusal(
  { status }: Reply,
  { path, login }: Access,
  untrustedService: string | undefined,
): RegistryError {
  const how = !login
    ? 'without credentials, and none were found for it'
    : untrustedService
      ? `without credentials: its token service, ${untrustedService}, is in another domain and has no entry in ${login.source}`
      : `with the credentials in ${login.source}`;
  return new RegistryError(`refused (${status}) to show ${path} ${how}`, { status });
}
