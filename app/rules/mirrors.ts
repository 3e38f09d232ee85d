/** Points a Pod's new images at their mirrors, and records what was written. Templates stay as Git has them. */
import { equals, not } from '../cel/build.ts';
import { mirrorDebugContainers, mirrorNewPod } from '../gate/mirror-change.ts';
import { mirroredName, rewriteMatches } from '../gate/mirrors.ts';
import { overlapsAny } from '../images/pattern.ts';
import { formatImage } from '../images/reference.ts';
import { PREFIX } from '../kubernetes/names.ts';
import { POD } from '../kubernetes/workloads.ts';
import { judgeSource } from '../policy/allowlist.ts';
import type { ImagePolicy } from '../policy/images.ts';
import type { Policy } from '../policy/policy.ts';
import { isPinned, mirrored, mirroredPatterns } from '../policy/trust.ts';
import {
  exemptionOf,
  findingOnSource,
  isPinOf,
  mayRewrite,
  namedImagesIn,
  type NamedImage,
} from './named-images.ts';
import { withValue, withValues } from './objects.ts';
import { ORIGINALS, keyOf, originalsIn } from './original-images.ts';
import { imageBefore, imageModes, isChangeablePod } from './pods.ts';
import type { AdmissionRequest, Outcome, Rule, RuleContext } from './rule.ts';

export const mirrors: Rule = {
  name: 'mirrors',
  subject: 'workloads',
  modes: imageModes,
  notes: unusableMirrors,
  match: ({ images }) =>
    images
      ? rewriteMatches('an image has a mirror', images, mirroredPatterns(images), (name) =>
          not(equals(mirroredName(name, images), name)),
        )
      : [],
  changes: {
    pods: ({ images }, draft) =>
      images?.mirrors.moves.length ? mirrorNewPod(images, PREFIX + ORIGINALS, draft) : undefined,
    debug: ({ images }, draft) =>
      images?.mirrors.moves.length ? mirrorDebugContainers(images, draft) : undefined,
  },
  mutate(request, context) {
    const { images } = context.policy;
    if (!images?.mirrors.moves.length || !isChangeablePod(request)) return undefined;
    const moved = namedImagesIn(request, POD, images).flatMap(({ use, image }) => {
      const pulled = mirrored(image, images);
      return pulled === image || !mayRewrite(use, request, POD, context)
        ? []
        : [{ use, image, pulled: formatImage(pulled) }];
    });
    if (moved.length === 0) return undefined;

    const written = moved.map(({ use }) => [keyOf(use), use.image] as const);
    const record = JSON.stringify(Object.fromEntries([...originalsIn(request.object), ...written]));
    const renamed = withValues(
      request.object,
      moved.map(({ use, pulled }) => [use.field, pulled]),
    );
    return {
      ...judgeSources(moved, images, request, context),
      object: withValue(renamed, ['metadata', 'annotations', PREFIX + ORIGINALS], record),
      // Through a subresource, the annotation serves only this call's messages: the API server drops it afterwards.
      auditAnnotations:
        request.subResource === '' ? undefined : { [ORIGINALS]: JSON.stringify(Object.fromEntries(written)) },
    };
  },
};

/** Validation sees only the mirror's name, so what is denied by its written name alone is judged before the rewrite. */
function judgeSources(
  moved: readonly NamedImage[],
  images: ImagePolicy,
  request: AdmissionRequest,
  { namespace, now }: RuleContext,
): Outcome {
  if (images.deniedSources.length === 0) return {};
  const circumstances = { namespace, now, groups: request.userInfo.groups };
  // Applying a running Pod's manifest again brings back the written name, which leads to the image that it has.
  const before = imageBefore(request);
  const added = moved.filter(({ use, image }) => {
    const [pulled, running] = [mirrored(image, images), before(use)];
    return (
      running !== formatImage(pulled) &&
      !(isPinOf(pulled, running, images) && isPinned(pulled, images, namespace))
    );
  });
  const exemptions = added.flatMap(({ use, image }) => {
    const { exception } = judgeSource(image, images, circumstances);
    return exception ? exemptionOf(use, exception) : [];
  });
  return {
    findings: added.flatMap((named) => findingOnSource(named, images, circumstances) ?? []),
    exemptions: exemptions.length > 0 ? exemptions : undefined,
  };
}

function unusableMirrors({ images }: Policy): string[] {
  if (!images) return [];
  const { mirrors, allow, namespaces, exceptions } = images;
  const lists = [allow, namespaces.mayAllow, ...exceptions.map(({ image }) => image)];
  const allowed = lists.flatMap(({ patterns }) => patterns);
  return mirrors.moves
    .filter(({ to }) => !mirrors.namesOf([to]).patterns.some((name) => overlapsAny(name, allowed)))
    .map(
      ({ to }) =>
        `images.mirrors sends Pods to ${to.text}, which no allow list covers. Add it to images.allow: the ` +
        'allowlist goes by the image that will be pulled.',
    );
}
