/** Reads what `seal` is given. No message here quotes the input, which is secret. */
import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { MaxBufferError, getStreamAsBuffer } from 'get-stream';
import { YAMLException, loadAll } from 'js-yaml';
import * as z from 'zod';
import { decodeText } from '../../app/files/text.ts';
import { normalHost } from '../../app/images/reference.ts';
import { InputError, messageOf, quote } from '../../app/messages/errors.ts';
import { DOCKER_CONFIG, LEGACY_DOCKER_CONFIG } from '../../app/policy/pull-secrets.ts';
import { auths as loginEntries, credentialsIn } from '../../app/registry/docker-config.ts';
import { readJson } from '../../app/values/json.ts';
import { mapValues } from '../../app/values/map-values.ts';
import type { PlainSecret } from '../checkout/secrets.ts';

/** A Secret holds 1 MiB, and its manifest may carry that twice, encoded. */
const MAX_BYTES = 4 * 2 ** 20;

/** The API server refuses a Secret of these types without these keys, long after the push. */
const REQUIRED_KEYS = new Map([
  [DOCKER_CONFIG.type, [DOCKER_CONFIG.key]],
  [LEGACY_DOCKER_CONFIG.type, [LEGACY_DOCKER_CONFIG.key]],
  ['kubernetes.io/tls', ['tls.crt', 'tls.key']],
  ['kubernetes.io/ssh-auth', ['ssh-privatekey']],
]);

type Content = Omit<PlainSecret, 'name'>;

const base64 = z
  .string()
  .overwrite((text) => text.replace(/\s/g, ''))
  .pipe(z.base64());
const manifest = z.object({
  metadata: z.object({ labels: z.record(z.string(), z.string()).nullish() }).nullish(),
  type: z.string().optional(),
  data: z.record(z.string(), base64).nullish(),
  stringData: z.record(z.string(), z.string()).nullish(),
});
const dockerConfig = z.object({ auths: z.record(z.string(), z.record(z.string(), z.unknown())) });

export async function fromDocument(
  file: string,
  registries: readonly string[] | undefined,
): Promise<Content> {
  const document = parse(decodeText(await read(file)), file);
  if (document instanceof Object && 'auths' in document) return fromDockerConfig(document, file, registries);
  if (registries)
    throw new InputError(`--registry needs a Docker config.json, and ${labelOf(file)} is not one.`);
  if (document instanceof Object && 'kind' in document && document.kind === 'Secret')
    return fromManifest(document, file);
  throw new InputError(
    `${labelOf(file)} has neither \`kind: Secret\` nor the \`auths\` of a Docker config. ${asItIs(file)}`,
  );
}

/** Each source is `KEY=FILE`, or a file whose name is the key. The bytes are kept as they are. */
export async function fromFiles(sources: readonly string[]): Promise<Content> {
  const data = new Map<string, Buffer>();
  const files = new Set<string>();
  for (const source of sources) {
    const [, given, file = ''] = /^(?:([^=/]+)=)?(.*)$/s.exec(source)!;
    const key = given ?? basename(file);
    if (source === '-') throw new InputError('Standard input needs a key: --from-file KEY=-');
    if (file === '-' && files.has(file)) throw new InputError('Standard input can fill only one key.');
    if (data.has(key)) throw new InputError(`The key ${quote(key)} is given twice.`);
    files.add(file);
    data.set(key, await read(file));
  }
  return {
    type: data.has(DOCKER_CONFIG.key) ? DOCKER_CONFIG.type : undefined,
    data: Object.fromEntries(data),
  };
}

export function checkShape({ type = '', data }: Content): void {
  const missing = REQUIRED_KEYS.get(type)?.find((key) => !(key in data));
  if (missing) throw new InputError(`A Secret of type ${type} needs the key ${missing}.`);
  if (type === LEGACY_DOCKER_CONFIG.type)
    checkPasswords(readJson(loginEntries, data[LEGACY_DOCKER_CONFIG.key]!) ?? {});
  if (type !== DOCKER_CONFIG.type) return;
  const config = readJson(z.object({ auths: loginEntries }), data[DOCKER_CONFIG.key]!);
  if (!config) {
    throw new InputError(
      `${DOCKER_CONFIG.key} is not a Docker config in plain UTF-8 JSON. Give the file as \`seal NAME FILE\`.`,
    );
  }
  checkPasswords(config.auths);
}

/** `az acr login` stores an empty password beside an identity token, and the kubelet reads only the password. */
function checkPasswords(entries: z.infer<typeof loginEntries>): void {
  for (const [address, entry] of Object.entries(entries)) {
    const { username, password, identityToken } = credentialsIn(entry);
    if (password || !(username || identityToken)) continue;
    const remedy = identityToken
      ? "The kubelet does not read identity tokens, such as `az acr login` stores. Seal a service principal's or a registry token's password."
      : 'If it came from a variable, check that the variable was set.';
    throw new InputError(
      `The login for ${quote(hostOf(address))} has an empty password, so no node could pull with it. ${remedy}`,
    );
  }
}

/** Annotations are dropped: they would stay readable, and kubectl keeps a copy of the values in one. */
function fromManifest(document: object, file: string): Content {
  const result = manifest.safeParse(document);
  if (!result.success) {
    const path = result.error.issues[0]!.path;
    const wanted =
      path[0] === 'data' ? 'base64; plain text goes under stringData' : 'text; put quotes around it';
    throw new InputError(`${labelOf(file)}: ${path.join('.')} must be ${wanted}.`);
  }
  const { metadata, type, data, stringData } = result.data;
  const decoded = mapValues(data ?? {}, (value) => Buffer.from(value, 'base64'));
  // With that label, Argo CD 2 would take the Secret for another Application's, and prune it.
  const labels = Object.entries(metadata?.labels ?? {}).filter(
    ([key]) => key !== 'app.kubernetes.io/instance',
  );
  return {
    type,
    labels: Object.fromEntries(labels),
    data: { ...decoded, ...stringData },
  };
}

/** A pull secret is copied into other namespaces, so a person's further logins must not come along unasked. */
function fromDockerConfig(
  document: object,
  file: string,
  registries: readonly string[] | undefined,
): Content {
  const auths = Object.entries(dockerConfig.safeParse(document).data?.auths ?? {});
  const logins = auths.filter(([, { auth, password }]) => auth || password);
  const hosts = logins.map(([address]) => hostOf(address));
  const wanted = registries?.map(hostOf) ?? hosts;
  const absent = wanted.find((host) => !hosts.includes(host));
  if (logins.length === 0 || absent !== undefined) {
    throw new InputError(
      `${labelOf(file)} holds no password${absent === undefined ? '' : ` for ${absent}`}. Docker may keep it in a ` +
        'credential helper. Pipe in `kubectl create secret docker-registry NAME ... --dry-run=client -o yaml` instead.',
    );
  }
  if (!registries && new Set(hosts).size > 1) {
    throw new InputError(
      `${labelOf(file)} holds logins for ${hosts.join(', ')}. Choose with --registry HOST.`,
    );
  }
  const chosen = Object.fromEntries(logins.filter(([address]) => wanted.includes(hostOf(address))));
  return { type: DOCKER_CONFIG.type, data: { [DOCKER_CONFIG.key]: JSON.stringify({ auths: chosen }) } };
}

function hostOf(address: string): string {
  return normalHost(address.trim().replace(/^https?:\/\/|\/.*$/g, ''));
}

function parse(text: string, file: string): unknown {
  let documents: unknown[];
  try {
    documents = loadAll(text).filter((document) => document != null);
  } catch (error) {
    const line = error instanceof YAMLException ? (error.mark?.line ?? 0) + 1 : 1;
    throw new InputError(`${labelOf(file)} is not valid YAML or JSON at line ${line}. ${asItIs(file)}`);
  }
  if (documents.length === 0) throw new InputError(`${labelOf(file)} is empty.`);
  if (documents.length > 1)
    throw new InputError(`${labelOf(file)} holds several documents. Seal one at a time.`);
  return documents[0];
}

async function read(file: string): Promise<Buffer> {
  if (file === '-' && process.stdin.isTTY) console.error('Reading standard input. End it with Ctrl-D.');
  try {
    return await getStreamAsBuffer(file === '-' ? process.stdin : createReadStream(file), {
      maxBuffer: MAX_BYTES,
    });
  } catch (error) {
    const cause =
      error instanceof MaxBufferError ? 'it is over the limit of 1 MiB for a Secret' : messageOf(error);
    throw new InputError(`${labelOf(file)} cannot be read: ${cause}.`);
  }
}

function asItIs(file: string): string {
  return `To seal it as it is, use --from-file KEY=${file}`;
}

function labelOf(file: string): string {
  return file === '-' ? 'Standard input' : file;
}
