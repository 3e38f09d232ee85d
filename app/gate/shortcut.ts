/** For a short allowlist, one regex shows that an image is well formed and allowed, in its usual spellings. */
import { FALSE, and, escapeRegex, isIn, list, matches, not, or, size } from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { coversHost, overlap, type Pattern } from '../images/pattern.ts';
import { DOCKER_HUB, GRAMMAR } from '../images/reference.ts';
import type { ImagePolicy } from '../policy/images.ts';
import { holdsNoImage } from '../policy/mirrors.ts';
import { USUAL_ENDING } from './image-names.ts';
import { MAX_REGEX_LENGTH } from './pod-images.ts';

/** `<hex>` and `sha256:<hex>` look like official images, but are image IDs. */
const IMAGE_ID_LENGTHS = [64, 71];
const HUB_HOSTS = [DOCKER_HUB, `index.${DOCKER_HUB}`];

/** True for some allowed images and for no others. It is never true under one of the `excluded` patterns. */
export function shortcutFor(
  { allow, shortNames }: ImagePolicy,
  excluded: readonly Pattern[],
): ((image: Cel<string>) => Condition) | undefined {
  if (allow.patterns.length > MAX_REGEX_LENGTH / 8) return undefined;
  const usable = allow.patterns.filter(
    (pattern) =>
      !pattern.version &&
      !excluded.some((other) => overlap(pattern, other)) &&
      (pattern.host === DOCKER_HUB || !HUB_HOSTS.some((host) => coversHost(pattern, host))),
  );
  const under = (patterns: Pattern[], count: string): string[] =>
    patterns.length > 0 ? [`(?:${patterns.map(toRegex).join('|')})(?:/${GRAMMAR.segment})${count}`] : [];
  const names = [
    ...under(usable.filter(holdsNoImage), '+'),
    ...under(
      usable.filter((pattern) => !holdsNoImage(pattern)),
      '*',
    ),
  ];
  const regex = `^(?:${names.join('|')})${USUAL_ENDING}`;
  if (names.length === 0 || regex.length > MAX_REGEX_LENGTH) return undefined;

  const allowsOfficial =
    shortNames === DOCKER_HUB &&
    usable.some(({ text }) => text === DOCKER_HUB || text === `${DOCKER_HUB}/library`);
  const isOfficial = (image: Cel<string>): Condition =>
    and(not(isIn(size(image), list(IMAGE_ID_LENGTHS))), matches(image, `^${GRAMMAR.segment}${USUAL_ENDING}`));
  return (image) => or(matches(image, regex), allowsOfficial ? isOfficial(image) : FALSE);
}

function toRegex({ text }: Pattern): string {
  return escapeRegex(text)
    .replace(/^\\\*\\\./, `(?:${GRAMMAR.label}[.])+`)
    .replaceAll('\\*', GRAMMAR.label);
}
