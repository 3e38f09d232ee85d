/** Reads image references as the kubelet does: `[host[:port]/]path[:tag][@digest]`. */

export const DOCKER_HUB = 'docker.io';
export const MAX_PATH_LENGTH = 255;
export const MAX_TAG_LENGTH = 128;

const LABEL = '[a-z0-9]+(?:-+[a-z0-9]+)*';

/** Regex sources that mean the same in JavaScript and RE2, so that the gate shares them. Hosts are lower case. */
export const GRAMMAR = {
  label: LABEL,
  host: `(?:${LABEL}(?:[.]${LABEL})*|\\[[a-f0-9]*:[a-f0-9:]*\\])(?::[0-9]+)?`,
  segment: '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*',
  tag: '\\w[\\w.-]*',
  digest: 'sha(?:256:[a-f0-9]{64}|384:[a-f0-9]{96}|512:[a-f0-9]{128})',
  imageId: '(?:sha256:)?[a-f0-9]{64}',
} as const;

export const HOST = new RegExp(`^${GRAMMAR.host}$`, 'i');
export const PATH = new RegExp(`^${GRAMMAR.segment}(?:/${GRAMMAR.segment})*$`);
export const TAG = new RegExp(`^${GRAMMAR.tag}$`);
export const DIGEST = new RegExp(`^${GRAMMAR.digest}$`);
const IMAGE_ID = new RegExp(`^${GRAMMAR.imageId}$`);
/** A whole name that needs no normalising, in one pass. Others are taken apart step by step. */
const USUAL = new RegExp(
  `^(?=[^/]*[.:])(?![^/]*${DOCKER_HUB}/)(${GRAMMAR.host})/(${GRAMMAR.segment}(?:/${GRAMMAR.segment})*)` +
    `(?::(${GRAMMAR.tag}))?(?:@(${GRAMMAR.digest}))?$`,
);

/** Above the sum of the longest host, path, tag and digest. */
export const MAX_IMAGE_LENGTH = 1024;

export interface Image {
  readonly host: string;
  readonly path: string;
  readonly tag?: string;
  readonly digest?: string;
  /** Written without a host, so that the node decides where it comes from. */
  readonly short: boolean;
}

export interface Malformed {
  readonly malformed: string;
}

/** `shortHost` is the registry that a name without a host comes from. */
export function parseImage(text: string, shortHost: string = DOCKER_HUB): Image | Malformed {
  const usual = text.length <= MAX_TAG_LENGTH && USUAL.exec(text);
  if (usual) return { host: usual[1]!, path: usual[2]!, tag: usual[3], digest: usual[4], short: false };

  if (text === '') return { malformed: 'it is empty' };
  if (text.length > MAX_IMAGE_LENGTH)
    return { malformed: `it is longer than ${MAX_IMAGE_LENGTH} characters` };
  if (/[^!-~]/.test(text)) return { malformed: 'it holds white space or a character that is not ASCII' };
  if (IMAGE_ID.test(text)) return { malformed: 'it is an image ID, which names no registry' };

  const [tagged, digest] = splitAt(text, text.indexOf('@'));
  const colon = tagged.lastIndexOf(':');
  const [name, tag] = splitAt(tagged, colon > tagged.lastIndexOf('/') ? colon : -1);
  const [first, rest] = splitAt(name, name.indexOf('/'));
  const short = rest === undefined || !(first === 'localhost' || /[.:A-Z]/.test(first));
  const host = short ? shortHost : first;
  const written = short ? name : rest;
  const official = (host === DOCKER_HUB || host === `index.${DOCKER_HUB}`) && !written.includes('/');
  const path = official ? `library/${written}` : written;

  if (!HOST.test(host)) return { malformed: 'its registry is not a valid host name' };
  if (!PATH.test(path)) {
    return { malformed: 'its path must be lower-case letters and digits, joined by ".", "_", "-" or "/"' };
  }
  if (path.length > MAX_PATH_LENGTH) return { malformed: `its path is over ${MAX_PATH_LENGTH} characters` };
  if (tag !== undefined && !(tag.length <= MAX_TAG_LENGTH && TAG.test(tag))) {
    return { malformed: `its tag must be 1 to ${MAX_TAG_LENGTH} letters, digits, "_", "." or "-"` };
  }
  if (digest !== undefined && !DIGEST.test(digest)) {
    return { malformed: 'its digest must be a whole sha256, sha384 or sha512, in lower case' };
  }
  return { host: normalHost(host), path, tag, digest, short };
}

export function formatImage({ host, path, tag, digest }: Omit<Image, 'short'>): string {
  return `${host}/${path}${tag === undefined ? '' : `:${tag}`}${digest === undefined ? '' : `@${digest}`}`;
}

export function normalHost(host: string): string {
  const folded = host.toLowerCase();
  return folded === `index.${DOCKER_HUB}` ? DOCKER_HUB : folded;
}

export function splitAt(text: string, index: number): [string, string | undefined] {
  return index < 0 ? [text, undefined] : [text.slice(0, index), text.slice(index + 1)];
}
