/**
 * Builds the CEL that says whether the policy allows one fully qualified image name, such as
 * `docker.io/library/nginx:1`. It must agree with app/policy/allowlist.ts, which decides in the webhook.
 */
import { FALSE, TRUE, and, bind, comment, contains, matches, method, not, or } from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { withoutVariables, type Pattern } from '../images/pattern.ts';
import { labelsReadBy, type NamespaceEntry, type TagRule } from '../policy/image-namespaces.ts';
import type { ImagePolicy } from '../policy/images.ts';
import { NamespaceSet, type NamespaceSelector } from '../policy/namespaces.ts';
import { groupBy } from '../values/group-by.ts';
import { isExcepted } from './exceptions.ts';
import { isCovered, isCoveredFor } from './image-names.ts';
import { isInNamespaces, namespaceLabel, opposite, type LabelView } from './namespaces.ts';
import { NAMESPACE_NAME } from './request.ts';

type List = 'allow' | 'deny';
/** Whether the name is on the allow and deny lists, counting only the patterns that read no namespace label. */
type ListMatches = Readonly<Record<List, Condition>>;

/** One pattern of an entry in `images.namespaces`. */
interface NamespacePattern {
  readonly selector: NamespaceSelector;
  readonly pattern: Pattern;
}

export function dependsOnLabels(images: ImagePolicy): boolean {
  return (
    (['allow', 'deny'] as const).some((list) => namespacePatterns(images, list).some(readsLabels)) ||
    images.namespaces.all.some(({ selector, tags }) => selector.by === 'label' && tags) ||
    images.exceptions.some(({ namespaces }) => namespaces?.labels.length)
  );
}

/** `gainsDigest` says that pinning is still to add a digest, as for a template's image. */
export function isAllowed(
  name: Cel<string>,
  images: ImagePolicy,
  view: LabelView,
  gainsDigest = FALSE,
): Condition {
  return isAllowedGiven(name, images, view, listMatchesOf(name, images), gainsDigest);
}

/** Binds `ListMatches` to CEL variables, so that `use` can try several `LabelView`s without repeating the lists. */
export function withListMatches(
  name: Cel<string>,
  images: ImagePolicy,
  use: (listed: ListMatches) => Condition,
): Condition {
  const { allow, deny } = listMatchesOf(name, images);
  return bind('allowed', allow, (allowed) =>
    bind('denied', deny, (denied) => use({ allow: allowed, deny: denied })),
  );
}

/** As `isAllowed`, for a caller that already has the `ListMatches`. */
export function isAllowedGiven(
  name: Cel<string>,
  images: ImagePolicy,
  view: LabelView,
  listed: ListMatches,
  gainsDigest: Condition,
): Condition {
  const byLabels = (list: List, assumed: LabelView): Condition => {
    const scoped = namespacePatterns(images, list).filter(readsLabels);
    if (assumed === 'exact') return isCoveredInNamespace(name, scoped, list);
    return assumed === 'assume-no-match'
      ? FALSE
      : isCovered(
          name,
          scoped.map(({ pattern }) => withoutVariables(pattern)),
          list === 'deny',
        );
  };
  return or(
    and(
      or(listed.allow, comment('What labels allow', byLabels('allow', view))),
      not(or(listed.deny, comment('What labels deny', byLabels('deny', opposite(view))))),
      hasGoodTag(name, images, view, gainsDigest),
    ),
    isExcepted(name, images.exceptions, view),
  );
}

/** Whether the image meets the `tags` rule that applies in the request's namespace. */
export function hasGoodTag(
  image: Cel<string>,
  { tags, namespaces }: ImagePolicy,
  view: LabelView,
  gainsDigest = FALSE,
): Condition {
  const applies = (rule: TagRule, assumed: LabelView): Condition => {
    const entries = namespaces.all.filter((entry) => entry.tags === rule);
    return isInNamespaces(new NamespaceSet(entries.map(({ selector }) => selector)), assumed);
  };
  const unless = (rule: TagRule): Condition => not(applies(rule, opposite(view)));
  // An entry's rule takes the place of the policy's, and the strictest entry wins.
  const takesVersion = and(
    unless('digest'),
    tags === 'digest' ? or(applies('not-latest', view), applies('any', view)) : TRUE,
  );
  const takesLatest = and(
    unless('digest'),
    unless('not-latest'),
    tags === 'any' ? TRUE : applies('any', view),
  );
  const hasVersion = and(matches(image, ':[^/]+$'), not(method(image, 'endsWith', ':latest')));
  // A pin meets every rule except `not-latest`, which goes by the tag as it was written.
  const takesPinnedLatest = or(
    applies('digest', view),
    and(unless('not-latest'), tags === 'not-latest' ? applies('any', view) : TRUE),
  );
  return or(
    takesLatest,
    contains(image, '@'),
    and(takesVersion, hasVersion),
    and(gainsDigest, or(takesPinnedLatest, hasVersion)),
  );
}

function listMatchesOf(name: Cel<string>, images: ImagePolicy): ListMatches {
  const of = (list: List): Condition =>
    or(
      comment(`images.${list}`, isCovered(name, images[list].patterns, list === 'deny')),
      comment(
        `images.namespaces: ${list}`,
        isCoveredInNamespace(
          name,
          namespacePatterns(images, list).filter((one) => !readsLabels(one)),
          list,
        ),
      ),
    );
  return { allow: of('allow'), deny: of('deny') };
}

/**
 * Whether one of the patterns covers the name and applies in the request's namespace. Entries for exact namespace names
 * share one CEL look-up, and so do entries for the values of one label.
 */
function isCoveredInNamespace(name: Cel<string>, scoped: readonly NamespacePattern[], list: List): Condition {
  const groups = groupBy(scoped, ({ selector }) => {
    if (exactValueOf(selector) === undefined) return selector.text;
    return selector.by === 'label' ? `values of ${selector.key}` : '';
  });
  return or(
    ...[...groups.values()].map((group) => {
      const { selector } = group[0]!;
      if (exactValueOf(selector) === undefined) {
        const patterns = group.map(({ pattern }) => pattern);
        return and(
          isInNamespaces(new NamespaceSet([selector]), 'exact'),
          isCovered(name, patterns, list === 'deny'),
        );
      }
      const owner = selector.by === 'label' ? namespaceLabel(selector.key) : NAMESPACE_NAME;
      return isCoveredFor(
        owner,
        name,
        group.map((one) => [exactValueOf(one.selector)!, one.pattern]),
        list === 'deny',
      );
    }),
  );
}

/** `shop` for the selector `shop`, and `prod` for `tier=prod`. Undefined for `pr-*` and `team=*`. */
function exactValueOf(selector: NamespaceSelector): string | undefined {
  return selector.by === 'label'
    ? selector.value || undefined
    : selector.by === 'name'
      ? selector.text
      : undefined;
}

function namespacePatterns({ namespaces }: ImagePolicy, list: List): NamespacePattern[] {
  return namespaces.all.flatMap((entry: NamespaceEntry) =>
    entry[list].patterns.map((pattern) => ({ selector: entry.selector, pattern })),
  );
}

function readsLabels({ selector, pattern }: NamespacePattern): boolean {
  return selector.by === 'label' || labelsReadBy(pattern).length > 0;
}
