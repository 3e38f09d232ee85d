/** CEL for `images.mirrors` and `images.leaveAsWritten`. */
import {
  FALSE,
  and,
  assumeSize,
  choose,
  comment,
  equals,
  field,
  fieldOr,
  find,
  literal,
  method,
  not,
  or,
  plus,
} from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { overlap, overlapsAny, type Pattern } from '../images/pattern.ts';
import { MAX_PATH_LENGTH } from '../images/reference.ts';
import { POD, type WorkloadKind } from '../kubernetes/workloads.ts';
import { shortHostOf, type ImagePolicy } from '../policy/images.ts';
import { rewritesFurther, holdsNoImage, type Mirror } from '../policy/mirrors.ts';
import { mirroredPatterns } from '../policy/trust.ts';
import { isCovered } from './image-names.ts';
import { onlyIn, type Match } from './match.ts';
import { isInNamespaces, type LabelView } from './namespaces.ts';
import { anyImageHolder, changeOfPods, podOf, type ImageHolder } from './pod-images.ts';
import { hasLabels } from './request.ts';

/** CEL limits how deeply choices may nest. With more mirrors than this, the webhook works out each name. */
const MAX_MIRRORS = 50;

/** As `Mirrors.rewrite`, for a full name. It is empty where only the webhook can tell, as when one mirror leads to another. */
export function mirroredName(name: Cel<string>, images: ImagePolicy): Cel<string> {
  const { moves, targets } = images.mirrors;
  const sources = mirroredPatterns(images);
  if (moves.length > MAX_MIRRORS) return choose(isCovered(name, sources), '', name);
  const ends = [
    ...moves.map((mirror) => ({
      pattern: mirror.from,
      result: moves.some((next) => rewritesFurther(mirror.to, next)) ? literal('') : moved(name, mirror),
    })),
    ...targets
      .filter((to) => overlapsAny(to, sources) && !sources.some(({ text }) => text === to.text))
      .map((to) => ({ pattern: to, result: name })),
  ];
  // Only the webhook ranks two hosts that both have an inner wildcard, because that depends on their order in the
  // policy.
  const unordered = sources.filter(
    (one) =>
      one.host.includes('.*') &&
      sources.some((other) => other.host !== one.host && overlapsAny(one, [other])),
  );
  const chain = ends
    .sort((one, other) => specificity(one.pattern) - specificity(other.pattern))
    .reduce((rest, { pattern, result }) => choose(isCovered(name, [pattern]), result, rest), name);
  const longest =
    MAX_PATH_LENGTH + Math.max(shortHostOf(images).length, ...targets.map(({ text }) => text.length)) * 2;
  return assumeSize(comment('images.mirrors', choose(isCovered(name, unordered), '', chain)), longest);
}

/** As `Mirrors.mirrorOf`, for a name whose `mirroredName` is known. */
export function isRewrittenBy({ from }: Mirror, name: Cel<string>, images: ImagePolicy): Condition {
  const closer = [...mirroredPatterns(images), ...images.mirrors.targets].filter(
    (other) => overlap(other, from) && specificity(other) > specificity(from),
  );
  return and(isCovered(name, [from]), not(isCovered(name, closer)));
}

/** Matches for a rule that changes the images under the patterns, unless `leaveAsWritten` or the pull policy spares them. */
export function rewriteMatches(
  when: string,
  images: ImagePolicy,
  patterns: readonly Pattern[],
  test: (name: Cel<string>) => Condition,
  { namespaces, ...more }: Partial<Match> = {},
): Match[] {
  const change = {
    ...changeOfPods(when, images, patterns, test, (holder) => not(isNeverPulled(holder))),
    ...more,
  };
  const unless = (view: LabelView): Condition =>
    and(change.condition, not(isLeftAsWritten(images, [POD], view)));
  const spared = images.leaveAsWritten?.namespaces;
  if (!spared?.labels.length)
    return [onlyIn(namespaces, { ...change, condition: unless('assume-no-match') })];
  return [
    onlyIn(namespaces, { ...change, exceptNamespaces: spared }),
    onlyIn(namespaces, { ...change, alsoWithin: spared, condition: unless('assume-match') }),
  ];
}

export function mayStayAsWritten(images: ImagePolicy, kinds: readonly WorkloadKind[]): Condition {
  return or(isLeftAsWritten(images, kinds, 'assume-match'), anyImageHolder(kinds, isNeverPulled));
}

export function isLeftAsWritten(
  { leaveAsWritten }: ImagePolicy,
  kinds: readonly WorkloadKind[],
  view: LabelView,
): Condition {
  if (!leaveAsWritten) return FALSE;
  const { namespaces, selector = [] } = leaveAsWritten;
  return comment(
    'images.leaveAsWritten',
    and(isInNamespaces(namespaces, view), hasLabels(podOf(kinds), selector)),
  );
}

/** For a container or an image volume. */
export function isNeverPulled({ value, isVolume }: ImageHolder): Condition {
  return equals(
    isVolume
      ? fieldOr<string>(field(value, 'image'), ['pullPolicy'], '')
      : fieldOr<string>(value, ['imagePullPolicy'], ''),
    'Never',
  );
}

function moved(name: Cel<string>, { from, to }: Mirror): Cel<string> {
  const rest = method<string>(find(name, '/.*'), 'substring', from.path === '' ? 0 : from.path.length + 1);
  const isWhole = holdsNoImage(to) && from.path !== '' ? not(method(rest, 'startsWith', '/')) : FALSE;
  return plus(choose(isWhole, `${to.text}/${from.path.replace(/.*\//, '')}`, to.text), rest);
}

/** As `PatternSet.match` prefers them: an exact host, then the longest host, then the longest path. */
function specificity({ host, path }: Pattern): number {
  return (host.includes('*') ? host.length : 1000) * 1000 + path.length;
}
