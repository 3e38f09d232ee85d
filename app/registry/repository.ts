/** Reads one repository through the OCI distribution API. Content that is fetched by digest is checked against it. */
import { hash } from 'node:crypto';
import * as z from 'zod';
import { DIGEST, splitAt } from '../images/reference.ts';
import { listOf, readJson, stringMap } from '../values/json.ts';
import type { Access, Authorizer } from './authorizer.ts';
import { RegistryError } from './errors.ts';
import { statusError, type Limits, type Reply } from './http.ts';

/** A hundred signatures with their log entries fit in one manifest. */
const MAX_MANIFEST_BYTES = 512 * 1024;
const MAX_PAGES = 10;
/** The statuses that registries give when they lack the referrers API. */
const NO_REFERRERS_API = [400, 401, 403, 404, 405, 406, 501];

/** Indexes are accepted, and first, or the registry would answer with the manifest of one platform. */
const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const descriptor = z.object({
  mediaType: z.string().default(''),
  digest: z.string().regex(DIGEST),
  size: z.number().default(0),
  artifactType: z.string().nullish(),
  annotations: stringMap.nullish(),
});
export type Descriptor = z.infer<typeof descriptor>;

const descriptors = listOf(descriptor)
  .nullish()
  .transform((list) => list ?? []);
const manifest = z.object({
  schemaVersion: z.number(),
  layers: descriptors,
  manifests: descriptors,
  annotations: stringMap.nullish(),
});
export type Manifest = z.infer<typeof manifest>;

export class Repository {
  constructor(
    private readonly authorizer: Authorizer,
    private readonly access: Access,
    private readonly limits: Limits,
  ) {}

  /** Uses HEAD, which Docker Hub does not count as a pull. The node checks what it pulls against the digest. */
  async digestOf(tag: string): Promise<string> {
    const url = this.#url(`manifests/${tag}`);
    const head = await this.#send(url, 'HEAD').catch((error: unknown) => {
      if (error instanceof RegistryError && error.status === 405) return null;
      throw error;
    });
    const announced = head && announcedDigest(head);
    if (announced) return announced;

    const reply = head === undefined ? undefined : await this.#send(url);
    if (!reply) throw new RegistryError(`has no tag "${tag}" in ${this.access.path}`, { status: 404 });
    parseManifest(reply, announcedDigest(reply));
    return announcedDigest(reply) ?? hashOf(reply.body, 'sha256');
  }

  /** `reference` is a tag or a digest. Returns undefined if the registry has no such manifest. */
  async manifest(reference: string): Promise<Manifest | undefined> {
    const reply = await this.#send(this.#url(`manifests/${reference}`));
    return reply && parseManifest(reply, DIGEST.test(reference) ? reference : announcedDigest(reply));
  }

  async blob(digest: string, maxBytes: number): Promise<Buffer | undefined> {
    const reply = await this.#send(this.#url(`blobs/${digest}`), 'GET', '*/*', maxBytes);
    return reply && verifyDigest(reply.body, digest);
  }

  /** Lists what refers to a digest: from the referrers API, or else from its fallback tag, `sha256-HEX`. */
  async referrers(digest: string): Promise<Descriptor[]> {
    let page = await this.#send(this.#url(`referrers/${digest}`)).catch((error: unknown) => {
      if (error instanceof RegistryError && NO_REFERRERS_API.includes(error.status ?? 0)) return undefined;
      throw error;
    });
    if (!page?.headers['content-type']?.includes('json')) {
      const [algorithm, hex = ''] = splitAt(digest, digest.indexOf(':'));
      return (await this.manifest(`${algorithm}-${hex.slice(0, 64)}`))?.manifests ?? [];
    }
    const all: Descriptor[] = [];
    for (let pages = 1; page; pages++) {
      all.push(...parseManifest(page, undefined).manifests);
      const next: string | undefined = /<([^<>]*)>\s*;\s*rel="?next/.exec(String(page.headers.link))?.[1];
      const url: URL | undefined = next === undefined ? undefined : new URL(next, page.url);
      page =
        url?.origin === this.access.registry.origin && pages < MAX_PAGES ? await this.#send(url) : undefined;
    }
    return all;
  }

  /** Rejects if the login may read neither this manifest nor the list of tags. */
  async checkAccess(digest: string): Promise<void> {
    await this.#send(this.#url(`manifests/${digest}`), 'HEAD').catch(() =>
      this.#send(this.#url('tags/list?n=1'), 'GET', 'application/json'),
    );
  }

  #url(rest: string): URL {
    return new URL(`/v2/${this.access.path}/${rest}`, this.access.registry);
  }

  /** Returns undefined for a 404. */
  async #send(
    url: URL,
    method: 'GET' | 'HEAD' = 'GET',
    accept = MANIFEST_TYPES,
    maxBytes = MAX_MANIFEST_BYTES,
  ): Promise<Reply | undefined> {
    const reply = await this.authorizer.send(
      url,
      { method, accept, maxBytes, signal: this.limits.signal, onData: this.limits.onData },
      this.access,
    );
    if (reply.status === 404) return undefined;
    if (reply.status !== 200) throw statusError(reply);
    return reply;
  }
}

function announcedDigest({ headers }: Reply): string | undefined {
  const digest = String(headers['docker-content-digest']);
  return DIGEST.test(digest) ? digest : undefined;
}

function parseManifest({ body }: Reply, digest: string | undefined): Manifest {
  const read = readJson(manifest, digest === undefined ? body : verifyDigest(body, digest));
  if (!read) throw new RegistryError('sent something that is not a manifest');
  return read;
}

function verifyDigest(body: Buffer, digest: string): Buffer {
  if (hashOf(body, digest.split(':')[0]!) === digest) return body;
  throw new RegistryError(`sent content that does not match its digest, ${digest}`);
}

function hashOf(body: Buffer, algorithm: string): string {
  return `${algorithm}:${hash(algorithm, body)}`;
}
