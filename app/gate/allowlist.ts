/**
 * Compiles the allowlist into match conditions. A condition is false, so that the webhook is skipped, only if the
 * webhook would admit the request with no warning. A condition cannot see a namespace's labels. Where they matter, it
 * passes whatever some labels would allow, and a ValidatingAdmissionPolicy, which does see them, refuses those images
 * in the wrong namespace.
 */
import { FALSE, TRUE, and, bind, choose, comment, equals, isOneOf, not, or } from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { MAX_TAG_LENGTH } from '../images/reference.ts';
import { POD, TEMPLATE_KINDS, type WorkloadKind } from '../kubernetes/workloads.ts';
import { mayRequireDigest, type ImagePolicy } from '../policy/images.ts';
import { mirroredPatterns, pinnedPatterns } from '../policy/trust.ts';
import { dependsOnLabels, hasGoodTag, isAllowed, isAllowedGiven, withListMatches } from './allowed-name.ts';
import { isDeniedSource } from './denied-sources.ts';
import { isExcepted, needsClock } from './exceptions.ts';
import { checkedName, isCovered } from './image-names.ts';
import { POD_IMAGE_CHANGES, TEMPLATE_CHANGES, type Match } from './match.ts';
import { mayStayAsWritten, mirroredName } from './mirrors.ts';
import { opposite, type LabelView } from './namespaces.ts';
import { allNewImages, isOrdinaryPod, knowsOldImages, newImagesWhere } from './pod-images.ts';
import { IS_STATIC_POD } from './request.ts';
import { shortcutFor } from './shortcut.ts';

type Kinds = readonly WorkloadKind[];
/** `source` is the name as written, in a template whose Pods a mirror may give another. */
type NameTest = (name: Cel<string>, source?: Cel<string>) => Condition;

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
      (view: LabelView): NameTest =>
      (name, source) =>
        and(isAllowed(name, usable, view), sourcePasses(name, source, usable, view));
    const ifNoLabelAllows = mayBeRefused(usable, kinds, isAllowedIf('assume-no-match'));
    if (!dependsOnLabels(usable)) return [{ ...match, condition: ifNoLabelAllows }];

    const isDecidableInCel: NameTest = (name, source) => not(onlyWebhookKnows(name, source, usable, kinds));
    const ifLabelsAllow = mayBeRefused(
      usable,
      kinds,
      (name, source) => and(isAllowedIf('assume-match')(name, source), isDecidableInCel(name, source)),
      // The admission policy refuses nothing if it cannot tell which images are new.
      knowsOldImages(kinds),
    );
    const isForbiddenByLabels: NameTest = (name, source) =>
      withListMatches(name, usable, (listed) => {
        const passes = (view: LabelView): Condition =>
          and(isAllowedGiven(name, usable, view, listed), sourcePasses(name, source, usable, view));
        return and(not(passes('exact')), passes('assume-match'), isDecidableInCel(name, source));
      });
    const misplaced = newImagesWhere(kinds, (image) =>
      and(
        not(isOneOf(image, images.placeholders)),
        withPulledName(image, usable, kinds, isForbiddenByLabels),
        kinds.includes(POD) ? not(IS_STATIC_POD) : TRUE,
      ),
    );
    return [
      { ...match, where: 'enforcing', condition: ifLabelsAllow, refusedByLabels: misplaced },
      { ...match, where: 'others', condition: ifNoLabelAllows },
    ];
  });
}

function mayBeRefused(images: ImagePolicy, kinds: Kinds, isGood: NameTest, provided = TRUE): Condition {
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
  const fully = allNewImages(kinds, (image) => passes(image, withPulledName(image, images, kinds, isGood)));
  return not(
    or(
      comment('A quick test that passes most pods', quickly),
      and(provided, comment('Each new image is allowed', fully)),
    ),
  );
}

/** Tests the full name that the image will be pulled by. It is false where only the webhook can work that out. */
function withPulledName(image: Cel<string>, images: ImagePolicy, kinds: Kinds, test: NameTest): Condition {
  const ifKnown: NameTest = (name, source) => and(not(equals(name, '')), test(name, source));
  return bind('name', checkedName(image, images), (name) => {
    if (kinds.includes(POD) || images.mirrors.moves.length === 0) return ifKnown(name);
    const mayStay = and(isCovered(name, mirroredPatterns(images)), mayStayAsWritten(images, kinds));
    return bind('pulled', choose(or(equals(name, ''), mayStay), '', mirroredName(name, images)), (pulled) =>
      ifKnown(pulled, name),
    );
  });
}

/** As `judgeSource`: the name as written is not denied, or either name has an exception. */
function sourcePasses(
  name: Cel<string>,
  source: Cel<string> | undefined,
  images: ImagePolicy,
  view: LabelView,
): Condition {
  if (!source) return TRUE;
  return or(
    not(isDeniedSource(source, images, opposite(view))),
    ...[source, name].map((one) => isExcepted(one, images.exceptions, view)),
  );
}

/** The cases in which the webhook may allow what CEL would not. No admission policy may refuse those. */
function onlyWebhookKnows(
  name: Cel<string>,
  source: Cel<string> | undefined,
  images: ImagePolicy,
  kinds: Kinds,
): Condition {
  const lists = [images.allow, images.namespaces.mayAllow, ...images.exceptions.map(({ image }) => image)];
  const allowsByTag = lists.some(({ patterns }) => patterns.some(({ version }) => version?.startsWith(':')));
  const pinMatters = allowsByTag || (mayRequireDigest(images) && !kinds.includes(POD));
  return or(
    needsClock(name, images.exceptions),
    source
      ? and(isDeniedSource(source, images, 'assume-match'), needsClock(source, images.exceptions))
      : FALSE,
    isCovered(name, pinMatters ? pinnedPatterns(images) : []),
  );
}
