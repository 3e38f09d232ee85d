/**
 * An image pattern is a host, then leading path segments, then a tag or a digest. Only the host is required. It is
 * `*` for any registry, or may start with `*.` for one or more labels and hold `*` further in for exactly one.
 */
import type { Image } from './reference.ts';

export const ANY_HOST = '*';

export interface Pattern {
  /** The normal spelling. */
  readonly text: string;
  /** With its wildcards. */
  readonly host: string;
  /** Empty for a whole registry. It ends before the first variable. */
  readonly path: string;
  /** The rest of the path, from its first variable on. */
  readonly tail?: readonly Segment[];
  /** As in `:1.2` or `@sha256:...`. */
  readonly version?: string;
  /** For a name that a mirror gives to a pattern: that pattern, as the policy has it. */
  readonly origin?: string;
}

/** A fixed segment, or one that must equal the value of a namespace's label. */
export type Segment = string | { readonly text: string; readonly label: string };

export interface MatchOptions {
  /** Without it, a pattern that has a variable matches nothing. */
  readonly label?: (key: string) => string | undefined;
  /** Lets a tag match also with a digest beside it. The digest decides what is pulled, so an `allow` must not. */
  readonly tagWithDigest?: boolean;
}

export function patternOf({ host, path, tail, version }: Omit<Pattern, 'text'>): Pattern {
  const segments = [host, path, ...(tail ?? []).map((one) => (typeof one === 'string' ? one : one.text))];
  return { text: segments.filter(Boolean).join('/') + (version ?? ''), host, path, tail, version };
}

/** The pattern up to its first variable, which covers whatever the variables stand for. */
export function withoutVariables(pattern: Pattern): Pattern {
  return pattern.tail ? patternOf({ ...pattern, tail: undefined }) : pattern;
}

export function withoutVersion(pattern: Pattern): Pattern {
  return patternOf({ ...pattern, version: undefined });
}

/** Whether some image may fall under both. Tags, digests and variables are left out of account. */
export function overlap(one: Pattern, other: Pattern): boolean {
  return hostsOverlap(one.host, other.host) && (isPathPrefix(one, other) || isPathPrefix(other, one));
}

export function overlapsAny(one: Pattern, others: readonly Pattern[]): boolean {
  return others.some((other) => overlap(one, other));
}

export function coversHost({ host }: Pattern, inner: string): boolean {
  return hostsOverlap(host, inner);
}

/** Whether the pattern covers every host that `inner` does: `*.example` covers `*.eu.example`, and not the reverse. */
export function coversAllHosts({ host }: Pattern, inner: Pattern): boolean {
  const [outerLabels, innerLabels] = [host.split('.'), inner.host.split('.')];
  const extra = innerLabels.length - outerLabels.length;
  return (
    (extra === 0 || (extra > 0 && outerLabels[0] === '*')) &&
    outerLabels.every((label, index) => label === '*' || label === innerLabels[extra + index])
  );
}

export function depthOf(path: string): number {
  return path === '' ? 0 : path.split('/').length;
}

export function isPathPrefix(outer: Pick<Pattern, 'path'>, inner: Pick<Pattern, 'path'>): boolean {
  return outer.path === '' || `${inner.path}/`.startsWith(`${outer.path}/`);
}

function hostsOverlap(one: string, other: string): boolean {
  if (one === other || one === ANY_HOST || other === ANY_HOST) return true;
  if (!one.includes('*') && !other.includes('*')) return false;
  const [shorter, longer] = [one.split('.'), other.split('.')].sort((a, b) => a.length - b.length) as [
    string[],
    string[],
  ];
  const extra = longer.length - shorter.length;
  return (
    (extra === 0 || shorter[0] === '*') &&
    shorter.every(
      (label, index) => [label, longer[extra + index]].includes('*') || label === longer[extra + index],
    )
  );
}

/** Look-ups take time in the length of the image, however many plain patterns there are. */
export class PatternSet {
  readonly patterns: readonly Pattern[];
  /** By host, and then by path and version. */
  readonly #byHost = new Map<string, Map<string, Pattern>>();
  /** The hosts with a wildcard other than a leading `*.`. */
  readonly #otherHosts: readonly string[];
  readonly #withVariables: readonly Pattern[];
  readonly #hasVersions: boolean;

  constructor(patterns: readonly Pattern[] = []) {
    this.patterns = [...new Map(patterns.map((pattern) => [pattern.text, pattern])).values()];
    for (const pattern of this.patterns.filter(({ tail }) => !tail)) {
      const paths = this.#byHost.get(pattern.host) ?? new Map<string, Pattern>();
      this.#byHost.set(pattern.host, paths.set(pattern.path + (pattern.version ?? ''), pattern));
    }
    const hosts = [...this.#byHost.keys()];
    this.#otherHosts = [
      ...hosts.filter((host) => host.includes('.*')),
      ...hosts.filter((host) => host === ANY_HOST),
    ];
    this.#withVariables = this.patterns.filter(({ tail }) => tail);
    this.#hasVersions = this.patterns.some(({ version }) => version);
  }

  /** The closest pattern that covers the image: by the most exact host, then by the longest path. */
  match(
    image: Pick<Image, 'host' | 'path' | 'tag' | 'digest'>,
    options: MatchOptions = {},
  ): Pattern | undefined {
    if (this.patterns.length === 0) return undefined;
    const { host, path } = image;
    const versions = this.#hasVersions ? versionsOf(image, options) : ANY_VERSION;
    let found = this.#under(host, path, versions);
    for (let dot = host.indexOf('.'); !found && dot >= 0; dot = host.indexOf('.', dot + 1)) {
      found = this.#under(`*${host.slice(dot)}`, path, versions);
    }
    for (const other of this.#otherHosts)
      found ??= hostsOverlap(other, host) ? this.#under(other, path, versions) : undefined;
    return (
      found ??
      this.#withVariables.find(
        (one) => versions.includes(one.version ?? '') && matchesVariables(one, image, options),
      )
    );
  }

  #under(host: string, path: string, versions: readonly string[]): Pattern | undefined {
    const paths = this.#byHost.get(host);
    for (let end = path.length; paths; end = Math.max(path.lastIndexOf('/', end - 1), 0)) {
      for (const version of versions) {
        const found = paths.get(path.slice(0, end) + version);
        if (found) return found;
      }
      if (end === 0) break;
    }
    return undefined;
  }
}

const ANY_VERSION = [''];

function versionsOf(
  { tag, digest }: Pick<Image, 'tag' | 'digest'>,
  { tagWithDigest }: MatchOptions,
): string[] {
  if (digest === undefined) return [`:${tag ?? 'latest'}`, ''];
  return [`@${digest}`, ...(tagWithDigest && tag !== undefined ? [`:${tag}`] : []), ''];
}

/** A label's value is compared with one whole segment, so it can never stand for another path. */
function matchesVariables(
  pattern: Pattern,
  image: Pick<Image, 'host' | 'path'>,
  { label }: MatchOptions,
): boolean {
  if (!label || !coversHost(pattern, image.host) || !isPathPrefix(pattern, image)) return false;
  const rest = image.path.split('/').slice(depthOf(pattern.path));
  return pattern.tail!.every(
    (segment, index) =>
      index < rest.length && rest[index] === (typeof segment === 'string' ? segment : label(segment.label)),
  );
}
