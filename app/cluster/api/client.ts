/**
 * Plain reads and writes use @kubernetes/client-node's generated clients, through `Cluster.api`. Only their transport
 * is ours: that of 1.4 opens a connection for each call, has no timeout and no limit on size, and puts the whole
 * response into an error's message.
 */
import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import type { Configuration, KubeConfig, RequestContext } from '@kubernetes/client-node';
import {
  ResponseContext,
  ServerConfiguration,
  createConfiguration,
  wrapHttpLibrary,
} from '@kubernetes/client-node/dist/gen/index.js';
import getStream, { MaxBufferError } from 'get-stream';
import { KubectlConfig, loadKubeconfig } from './kubeconfig.ts';

/** The client that most callers need. A dynamic import of it from the library would bundle every other client too. */
export { CoreV1Api } from '@kubernetes/client-node/dist/gen/index.js';

const DEFAULT_TIMEOUT_MS = 30_000;
const READ_ATTEMPTS = 3;
const CREDENTIALS_CACHE_MS = 5000;
/** The API server accepts an object of 3 MiB at most, and JSON writes a character such as `<` as six. */
export const MAX_OBJECT_BYTES = 20 * 2 ** 20;

export interface CallOptions {
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
  /** How long the API server may stay silent. */
  readonly timeoutMs?: number;
}

/** The body of a failure. */
interface Status {
  readonly message?: string;
  readonly reason?: string;
  readonly metadata?: { readonly continue?: string };
  readonly details?: { readonly retryAfterSeconds?: number };
}

/** The API server answered with an error status. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly status: Status = {},
    readonly warnings: readonly string[] = [],
  ) {
    super(message);
  }
}

export class ResponseTooLarge extends Error {
  constructor(maxBytes: number) {
    super(`the API server sent more than the limit of ${maxBytes / 2 ** 20} MiB`);
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Resolves to nothing if the object does not exist. */
export function ifFound<Found>(read: Promise<Found>): Promise<Found | undefined> {
  return read.catch((error: unknown) => {
    if (hasCode(error, 404)) return undefined;
    throw error;
  });
}

/**
 * Like `ifFound`, for a read that a review waits for. A pooled connection may have died while the process was idle or
 * frozen, so a read that got no answer is tried again.
 */
export async function readWithRetry<Found>(
  read: () => Promise<Found>,
  signal?: AbortSignal,
): Promise<Found | undefined> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await ifFound(read());
    } catch (error) {
      if (error instanceof ApiError || signal?.aborted || attempt === READ_ATTEMPTS) throw error;
    }
  }
}

/** The cluster of KUBECONFIG or ~/.kube/config, or else the one that this pod runs in. */
export function connect(context?: string): Cluster {
  return new Cluster(loadKubeconfig(context));
}

export class Cluster {
  readonly server: string;
  readonly #agent = new https.Agent({ keepAlive: true, timeout: 60_000 });
  #credentials?: { readonly until: number; readonly options: Promise<RequestOptions> };

  constructor(readonly config: KubeConfig) {
    this.server = config.getCurrentCluster()!.server.replace(/\/$/, '');
  }

  /** One of the library's clients, as in `cluster.api(CoreV1Api, { signal }).readNamespace({ name })`. */
  api<Api>(Client: new (configuration: Configuration) => Api, options: CallOptions = {}): Api {
    const send = async (request: RequestContext): Promise<ResponseContext> => {
      const { pathname, search } = new URL(request.getUrl());
      const response = await this.open(request.getHttpMethod(), pathname + search, {
        ...options,
        headers: { ...request.getHeaders(), ...options.headers },
        body: request.getBody() as string | undefined,
      });
      const body = await readBody(response);
      return new ResponseContext(response.statusCode!, response.headers as Record<string, string>, {
        text: () => Promise.resolve(body),
        binary: () => Promise.resolve(Buffer.from(body)),
      });
    };
    const baseServer = new ServerConfiguration(new URL(this.server).origin, {});
    return new Client(createConfiguration({ baseServer, httpApi: wrapHttpLibrary({ send }) }));
  }

  /** Reads an object as it is stored. The generated clients drop each field that is newer than their models. */
  async read<Found>(path: string, options: CallOptions = {}): Promise<Found> {
    return JSON.parse(await readBody(await this.open('GET', path, options))) as Found;
  }

  /**
   * The unread body of a success, for what the generated clients cannot do: stream a watch, stop reading a list, or
   * show a response's warnings. `path` starts with a slash, and the caller escapes the names in it.
   */
  async open(
    method: string,
    path: string,
    { body, headers, signal, timeoutMs = DEFAULT_TIMEOUT_MS }: CallOptions & { readonly body?: string } = {},
  ): Promise<IncomingMessage> {
    const credentials = await this.#authenticate();
    const secure = this.server.startsWith('https:');
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = (secure ? https : http).request(this.server + path, {
        ...credentials,
        agent: secure && !this.config.getCurrentCluster()?.proxyUrl ? this.#agent : credentials.agent,
        method,
        signal,
        timeout: timeoutMs,
        headers: {
          Accept: 'application/json',
          'Content-Type': 'application/json',
          // Node would send the body of a DELETE with no length, and the server would read it as the next call.
          ...(body !== undefined && { 'Content-Length': Buffer.byteLength(body) }),
          ...credentials.headers,
          ...headers,
        },
      });
      let answer: IncomingMessage | undefined;
      request.on('timeout', () =>
        (answer ?? request).destroy(new Error(`no answer from the API server in ${timeoutMs} ms`)),
      );
      request.on('response', (response) => resolve((answer = response))).on('error', reject);
      request.end(body);
    });
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return response;
    if (code === 401) this.#forgetCredentials();
    const status = parseStatus(await readBody(response));
    const message = status.message ?? `the API server answered ${code}`;
    throw new ApiError(code, message, status, response.headersDistinct.warning);
  }

  /** Resolving credentials reads files, so a burst of calls shares one result. */
  #authenticate(): Promise<RequestOptions> {
    if (!this.#credentials || this.#credentials.until < Date.now()) {
      const options: RequestOptions = {};
      const resolved = this.config.applyToHTTPSOptions(options).then(() => options);
      this.#credentials = { until: Date.now() + CREDENTIALS_CACHE_MS, options: resolved };
    }
    return this.#credentials.options;
  }

  #forgetCredentials(): void {
    this.#credentials = undefined;
    if (this.config instanceof KubectlConfig) this.config.plugin?.forget();
  }
}

/** Stops reading, and closes the connection, once the decompressed body passes `maxBytes`. */
export async function readBody(response: IncomingMessage, maxBytes = MAX_OBJECT_BYTES): Promise<string> {
  // Given the stream itself, get-stream builds and throws away an AbortError, which is a tenth of a small call's time.
  const read = (stream: Readable): Promise<string> => getStream(stream.iterator(), { maxBuffer: maxBytes });
  try {
    if (response.headers['content-encoding'] !== 'gzip') return await read(response);
    const inflated = createGunzip({ chunkSize: 65_536 });
    // A fault of either stream reaches `read` through `inflated`.
    pipeline(response, inflated).catch(() => {});
    return await read(inflated);
  } catch (error) {
    if (error instanceof MaxBufferError) throw new ResponseTooLarge(maxBytes);
    // get-stream attaches what it has read, which may be a Secret.
    delete (error as { bufferedData?: string }).bufferedData;
    throw error;
  }
}

function parseStatus(body: string): Status {
  try {
    return { ...(JSON.parse(body) as Status) };
  } catch {
    return {};
  }
}
