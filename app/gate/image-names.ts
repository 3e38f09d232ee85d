/** CEL that reads one image's name as app/images/reference.ts and pattern.ts do. */
import {
  TRUE,
  and,
  assumeSize,
  choose,
  comment,
  contains,
  escapeRegex,
  find,
  isOneOf,
  lowerCase,
  matches,
  method,
  not,
  or,
  plus,
  sizeAtMost,
} from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { ANY_HOST, depthOf, type Pattern } from '../images/pattern.ts';
import { DOCKER_HUB, GRAMMAR, MAX_PATH_LENGTH, MAX_TAG_LENGTH } from '../images/reference.ts';
import { shortHostOf, type ImagePolicy } from '../policy/images.ts';
import { groupBy } from '../values/group-by.ts';
import { namespaceLabel } from './namespaces.ts';

/** No path within a name of this length is too long, even after it gains `library/`. Longer ones call the webhook. */
export const MAX_NAME_LENGTH = MAX_PATH_LENGTH - 'library/'.length;

const HOST = GRAMMAR.host.replaceAll('a-z', 'a-zA-Z');
const ACCOUNT = GRAMMAR.segment.replace('[._]', '_');
const NAME = `^(?:(?:${HOST}|${ACCOUNT})/(?:${GRAMMAR.segment}/)*)?${GRAMMAR.segment}`;

/** How most names end. Others are left to `isWellFormed`. */
export const USUAL_ENDING = `(?::${GRAMMAR.tag})?(?:@sha256:[a-f0-9]{64})?$`;

/** The `fullName` of a well-formed image. For any other it is empty. */
export function checkedName(image: Cel<string>, images: ImagePolicy | undefined): Cel<string> {
  const isReadable = and(isWellFormed(image), images?.shortNames === 'deny' ? namesRegistry(image) : TRUE);
  return choose(isAlreadyFull(image), image, choose(isReadable, fullName(image, shortHostOf(images)), ''));
}

/** Go matches a regex several times faster below 500 instructions, so the counted parts have regexes of their own. */
function isWellFormed(image: Cel<string>): Condition {
  return and(
    matches(image, `${NAME}(?::${GRAMMAR.tag})?(?:@|$)`),
    or(not(contains(image, '@')), matches(image, `^[^@]+@${GRAMMAR.digest}$`)),
    or(sizeAtMost(image, 63), not(matches(image, `^${GRAMMAR.imageId}$`))),
    or(sizeAtMost(image, MAX_TAG_LENGTH), not(matches(image, `:[\\w.-]{${MAX_TAG_LENGTH + 1}}`))),
  );
}

/** True for most well-formed names that are their own `fullName`, and for no others. */
function isAlreadyFull(image: Cel<string>): Condition {
  const { label, segment } = GRAMMAR;
  return and(
    sizeAtMost(image, MAX_TAG_LENGTH),
    not(contains(image, `${DOCKER_HUB}/`)),
    matches(image, `^${label}(?:[.]${label})+(?:/${segment})+${USUAL_ENDING}`),
  );
}

function namesRegistry(image: Cel<string>): Condition {
  return matches(image, '^(?:localhost|[^/.:A-Z]*[.:A-Z][^/]*)/');
}

/** As `formatImage`: `nginx:1` gives `docker.io/library/nginx:1`. `shortHost` is the registry of a name without one. */
export function fullName(image: Cel<string>, shortHost: string): Cel<string> {
  const onHub = (isOfficial: Condition): Cel<string> =>
    choose(isOfficial, `${DOCKER_HUB}/library`, DOCKER_HUB);
  const short = plus(shortHost === DOCKER_HUB ? onHub(not(contains(image, '/'))) : shortHost, '/', image);
  const host = choose(
    matches(image, '(?i)^(?:index[.])?docker[.]io/'),
    // The kubelet adds `library/` only after a host in lower case.
    onHub(matches(image, '^[^/A-Z]+/[^/]+$')),
    lowerCase(find(image, '^[^/]+')),
  );
  const name = comment(
    'The name with its registry spelt out',
    choose(namesRegistry(image), plus(host, find(image, '/.*')), short),
  );
  return assumeSize(name, MAX_PATH_LENGTH + shortHost.length + 1);
}

/**
 * Whether a full name falls under one of the patterns. It takes one look-up for each shape of pattern, however many
 * there are. `tagWithDigest` is as in `PatternSet.match`.
 */
export function isCovered(name: Cel<string>, patterns: readonly Pattern[], tagWithDigest = false): Condition {
  return isCoveredFor(
    '',
    name,
    patterns.map((pattern) => ['', pattern]),
    tagWithDigest,
  );
}

/** The same, for patterns that each hold for one value of `owner`, such as one namespace. */
export function isCoveredFor(
  owner: Cel<string> | '',
  name: Cel<string>,
  patterns: readonly (readonly [owner: string, Pattern])[],
  tagWithDigest = false,
): Condition {
  const byShape = groupBy(patterns, ([, pattern]) => shapeOf(pattern));
  return or(
    ...[...byShape.values()].map((group) => {
      const [, example] = group[0]!;
      const texts = group.flatMap(([own, { host, path, version = '' }]) => {
        const text = `${owner && `${own} `}${needsRegex(host) ? '' : host.replace(/^\*/, '')}${path && `/${path}`}`;
        // An image with neither a tag nor a digest has the tag `latest`.
        return version === ':latest' ? [text + version, text] : [text + version];
      });
      const parts = [
        owner,
        owner && ' ',
        ...startOf(name, example),
        ...versionOf(name, example, tagWithDigest),
      ];
      const isListed = parts.some(Boolean) ? isOneOf(plus(...parts), texts) : TRUE;
      return and(hasHost(name, example), isListed, hasTail(name, example));
    }),
  );
}

/** Patterns of one shape need the same parts of a name. */
function shapeOf({ host, path, tail, version }: Pattern): string {
  const hostShape = needsRegex(host) ? host : host.startsWith('*') && host.split('.').length;
  return JSON.stringify([hostShape, depthOf(path), tail, version?.[0]]);
}

function needsRegex(host: string): boolean {
  return host === ANY_HOST || host.includes('.*');
}

function segments(count: number): string {
  return count === 0 ? '' : `(?:/[^/:@]+){${count}}`;
}

function hasHost(name: Cel<string>, { host }: Pattern): Condition {
  if (host === ANY_HOST || !needsRegex(host)) return TRUE;
  return matches(name, `^${escapeRegex(host).replace(/^\\\*/, '[^/]+').replaceAll('\\*', '[^./]+')}/`);
}

/** As much of the name's host and path as the pattern spells out. */
function startOf(name: Cel<string>, { host, path }: Pattern): Cel<string>[] {
  if (!host.includes('*')) return [find(name, `^[^/]+${segments(depthOf(path))}`)];
  const labels = find(find(name, '^[^/]+'), `(?:[.][^.]+){${host.split('.').length - 1}}$`);
  return [...(needsRegex(host) ? [] : [labels]), ...(path ? [find(name, segments(depthOf(path)))] : [])];
}

function versionOf(name: Cel<string>, { version }: Pattern, tagWithDigest: boolean): Cel<string>[] {
  if (!version) return [];
  if (version.startsWith('@')) return [find(name, '@.*')];
  const ending = find(name, '[:@][^/]*$');
  return [tagWithDigest ? find(ending, '^:[^@]+|^@') : ending];
}

/** A label's value is only ever compared, and holds no slash, so it stands for exactly one segment. */
function hasTail(name: Cel<string>, { path, tail }: Pattern): Condition {
  if (!tail) return TRUE;
  const wanted = tail.flatMap((one) =>
    typeof one === 'string' ? [`/${one}`] : ['/', namespaceLabel(one.label)],
  );
  return method(find(name, segments(depthOf(path) + tail.length)), 'endsWith', plus<string>(...wanted));
}
