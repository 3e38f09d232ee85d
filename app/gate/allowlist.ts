/**
 * Compiles the allowlist into match conditions. A condition is false, so that the webhook is skipped, only if the
 * webhook would admit the request with no warning. A condition cannot see a namespace's labels. Where they matter, it
 * passes whatever some labels would allow, and a ValidatingAdmissionPolicy, which does see them, refuses those images
 * in the wrong namespace.
 */
import {
  FALSE,
  TRUE,
  and,
  bind,
  bindValue,
  choose,
  comment,
  contains,
  equals,
  isOneOf,
  not,
  or,
} from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { MAX_TAG_LENGTH } from '../images/reference.ts';
import { POD, TEMPLATE_KINDS, type WorkloadKind } from '../kubernetes/workloads.ts';
import { mayRequireDigest, type ImagePolicy } from '../policy/images.ts';
import { mirroredPatterns, needsRegistry, pinnedPatterns } from '../policy/trust.ts';
import { dependsOnLabels, hasGoodTag, isAllowed, isAllowedGiven, withListMatches } from './allowed-name.ts';
import { isDeniedSource } from './denied-sources.ts';
import { isExcepted, needsClock } from './exceptions.ts';
import { checkedName, isCovered } from './image-names.ts';
import { POD_IMAGE_CHANGES, TEMPLATE_CHANGES, type Match } from './match.ts';
import { mayStayAsWritten, mirroredName } from './mirrors.ts';
import { isInNamespaces, opposite, type LabelView } from './namespaces.ts';
import { allNewImages, isOrdinaryPod, knowsOldImages, newImagesWhere } from './pod-images.ts';
import { IS_STATIC_POD } from './request.ts';
import { shortcutFor } from './shortcut.ts';
import { signedPatternsOf } from './signatures.ts';

type Kinds = readonly WorkloadKind[];

/** One image of the request. */
interface Pull {
  /** The full name that it will be pulled by. */
  readonly name: Cel<string>;
  /** The name as written, in a template whose Pods a mirror may give another. */
  readonly source?: Cel<string>;
  /** For a template where `tags: digest` may hold: whether its Pods may be spared their pins. */
  readonly mayStayUnpinned?: Condition;
}
type PullTest = (pull: Pull) => Condition;

export function allowlistMatches(images: ImagePolicy): Match[] {
  return [
    { kinds: [POD], webhook: 'pods', resources: POD_IMAGE_CHANGES },
    { kinds: TEMPLATE_KINDS, webhook: 'workloads', resources: TEMPLATE_CHANGES },
  ].flatMap(({ kinds, ...target }): Match[] => {
    const match = {
      ...target,
      phase: 'validate',
      when: 'the API server cannot confirm that every image is allowed',
    } as const;
    const exceptions = images.exceptions.filter(({ groups }) => !groups || kinds.includes(POD));
    const usable = { ...images, exceptions };
    const isAllowedIf =
      (view: LabelView): PullTest =>
      (pull) =>
        and(
          isAllowed(pull.name, usable, view, gainsDigest(pull, images, view)),
          sourcePasses(pull, usable, view),
        );
    const ifNoLabelAllows = mayBeRefused(usable, kinds, isAllowedIf('assume-no-match'));
    if (!dependsOnLabels(usable)) return [{ ...match, condition: ifNoLabelAllows }];

    const isDecidableInCel: PullTest = (pull) => not(onlyWebhookKnows(pull, usable));
    const ifLabelsAllow = mayBeRefused(
      usable,
      kinds,
      (pull) => and(isAllowedIf('assume-match')(pull), isDecidableInCel(pull)),
      // The admission policy refuses nothing if it cannot tell which images are new.
      knowsOldImages(kinds),
    );
    const isForbiddenByLabels: PullTest = (pull) =>
      withListMatches(pull.name, usable, (listed) => {
        const passes = (view: LabelView): Condition =>
          and(
            isAllowedGiven(pull.name, usable, view, listed, gainsDigest(pull, images, view)),
            sourcePasses(pull, usable, view),
          );
        return and(not(passes('exact')), passes('assume-match'), isDecidableInCel(pull));
      });
    const misplaced = withPulls(usable, kinds, (ofPull) =>
      newImagesWhere(kinds, (image) =>
        and(
          not(isOneOf(image, images.placeholders)),
          ofPull(image, isForbiddenByLabels),
          kinds.includes(POD) ? not(IS_STATIC_POD) : TRUE,
        ),
      ),
    );
    return [
      { ...match, where: 'enforcing', condition: ifLabelsAllow, refusedByLabels: misplaced },
      { ...match, where: 'others', condition: ifNoLabelAllows },
    ];
  });
}

function mayBeRefused(images: ImagePolicy, kinds: Kinds, isGood: PullTest, provided = TRUE): Condition {
  const isPod = kinds.includes(POD);
  const passes = (image: Cel<string>, isGoodImage: Condition): Condition => {
    const isPlaceholder = isOneOf(image, images.placeholders);
    return isPod ? and(not(isPlaceholder), isGoodImage) : or(isPlaceholder, isGoodImage);
  };
  const denied = [...images.deny.patterns, ...images.namespaces.mayDeny.patterns];
  const shortcut = shortcutFor(images, isPod ? denied : [...denied, ...mirroredPatterns(images)]);
  const quickly = shortcut
    ? isOrdinaryPod(kinds, MAX_TAG_LENGTH, (image) =>
        passes(image, and(shortcut(image), hasGoodTag(image, images, 'assume-no-match'))),
      )
    : FALSE;
  const fully = withPulls(images, kinds, (ofPull) =>
    allNewImages(kinds, (image) => passes(image, ofPull(image, isGood))),
  );
  return not(
    or(
      comment('A quick test that passes most pods', quickly),
      and(provided, comment('Each new image is allowed', fully)),
    ),
  );
}

/** Gives `use` a way to test each image's `Pull`. What holds for the whole template is worked out once. */
function withPulls<T>(
  images: ImagePolicy,
  kinds: Kinds,
  use: (ofPull: (image: Cel<string>, test: PullTest) => Condition) => Cel<T>,
): Cel<T> {
  const given = (mayStayUnpinned?: Condition): Cel<T> =>
    use((image, test) => withPulledName(image, images, kinds, (pull) => test({ ...pull, mayStayUnpinned })));
  const pinsMeetTags = !kinds.includes(POD) && mayRequireDigest(images) && needsRegistry(images);
  return pinsMeetTags ? bindValue('mayStayUnpinned', mayStayAsWritten(images, kinds), given) : given();
}

/** Tests the full name that the image will be pulled by. It is false where only the webhook can work that out. */
function withPulledName(image: Cel<string>, images: ImagePolicy, kinds: Kinds, test: PullTest): Condition {
  const ifKnown = (name: Cel<string>, source?: Cel<string>): Condition =>
    and(not(equals(name, '')), test({ name, source }));
  return bind('name', checkedName(image, images), (name) => {
    if (kinds.includes(POD) || images.mirrors.moves.length === 0) return ifKnown(name);
    const mayStay = and(isCovered(name, mirroredPatterns(images)), mayStayAsWritten(images, kinds));
    return bind('pulled', choose(or(equals(name, ''), mayStay), '', mirroredName(name, images)), (pulled) =>
      ifKnown(pulled, name),
    );
  });
}

/** As `gainsDigest` in `asPulled`: a template's Pods will surely be pinned. */
function gainsDigest({ name, mayStayUnpinned }: Pull, images: ImagePolicy, view: LabelView): Condition {
  if (!mayStayUnpinned) return FALSE;
  const signed = signedPatternsOf(images).map(({ patterns, namespaces }) =>
    and(isInNamespaces(namespaces, view), isCovered(name, patterns)),
  );
  return and(not(mayStayUnpinned), or(isCovered(name, images.pinDigests.patterns), ...signed));
}

/** As `judgeSource`: the name as written is not denied, or either name has an exception. */
function sourcePasses({ name, source }: Pull, images: ImagePolicy, view: LabelView): Condition {
  if (!source) return TRUE;
  return or(
    not(isDeniedSource(source, images, opposite(view))),
    ...[source, name].map((one) => isExcepted(one, images.exceptions, view)),
  );
}

/** The cases in which the webhook may allow what CEL would not. No admission policy may refuse those. */
function onlyWebhookKnows({ name, source, mayStayUnpinned = FALSE }: Pull, images: ImagePolicy): Condition {
  const lists = [images.allow, images.namespaces.mayAllow, ...images.exceptions.map(({ image }) => image)];
  const byTag = lists.flatMap(({ patterns }) => patterns.filter(({ version }) => version?.startsWith(':')));
  const hasDigest = contains(name, '@');
  // A digest beside an allowed tag may be that tag's own, and a template without one may or may not gain it.
  const pinMatters = or(and(hasDigest, isCovered(name, byTag, true)), and(not(hasDigest), mayStayUnpinned));
  return or(
    needsClock(name, images.exceptions),
    source
      ? and(isDeniedSource(source, images, 'assume-match'), needsClock(source, images.exceptions))
      : FALSE,
    and(pinMatters, isCovered(name, pinnedPatterns(images))),
  );
}
