/** The images that a request brings, as the rules on images all see them. */
import { formatImage, type Image } from '../images/reference.ts';
import { POD, type WorkloadKind } from '../kubernetes/workloads.ts';
import { judgeSource, type Circumstances } from '../policy/allowlist.ts';
import { nameOfException, type Exception } from '../policy/exceptions.ts';
import { mayRequireDigest, resolveImage, type ImagePolicy } from '../policy/images.ts';
import { isPinned, mirrored } from '../policy/trust.ts';
import { textAt } from './objects.ts';
import { newImagesWithOriginals } from './original-images.ts';
import { describeUse, hasLabels, isStaticPod, type ImageUse } from './pods.ts';
import type { AdmissionRequest, Exemption, Finding, RuleContext } from './rule.ts';

export interface NamedImage {
  readonly use: ImageUse;
  readonly image: Image;
}

/** An image as it will be pulled, and what the allowlist needs to judge it. */
export interface PulledImage extends NamedImage {
  readonly circumstances: Circumstances;
}

/** The new images, without image placeholders and malformed names, which the allowlist rule reports. */
export function namedImagesIn(
  request: AdmissionRequest,
  kind: WorkloadKind,
  images: ImagePolicy,
): NamedImage[] {
  return newImagesWithOriginals(request, kind, images)
    .map((use) => ({ use, image: resolveImage(images, use.image) }))
    .filter(
      (named): named is NamedImage =>
        !('malformed' in named.image || images.placeholders.includes(named.use.image)),
    );
}

/** Whether a registry mirror or digest pinning may change this image's name. */
export function mayRewrite(
  use: ImageUse,
  request: AdmissionRequest,
  kind: WorkloadKind,
  { policy, namespace }: RuleContext,
): boolean {
  if (isStaticPod(request)) return false;
  // An image that is never pulled is on the node under its original name.
  const pullPolicy = use.holder === 'image volume' ? 'pullPolicy' : 'imagePullPolicy';
  if (textAt(request.object, [...use.field.slice(0, -1), pullPolicy]) === 'Never') return false;
  const left = policy.images?.leaveAsWritten;
  return !(
    left &&
    hasLabels(request.object, kind, left.selector ?? []) &&
    (left.namespaces?.has(namespace) ?? true)
  );
}

/** Whether pinning made `pinned` of this image, at some time. */
export function isPinOf(image: Image, pinned: string | undefined, images: ImagePolicy): pinned is string {
  const old = pinned === undefined ? undefined : resolveImage(images, pinned);
  if (!old || 'malformed' in old || old.digest === undefined || image.digest !== undefined) return false;
  return old.host === image.host && old.path === image.path && old.tag === (image.tag ?? 'latest');
}

/** A Pod has been through the mutating rules already. A template is judged by what its Pods will become. */
export function asPulled(
  { use, image: written }: NamedImage,
  request: AdmissionRequest,
  kind: WorkloadKind,
  context: RuleContext,
): PulledImage {
  const { policy, namespace, now, registry } = context;
  const images = policy.images!;
  const isTemplate = kind !== POD;
  const moved = isTemplate ? mirrored(written, images) : written;
  const image = moved === written || mayRewrite(use, request, kind, context) ? moved : written;
  // Offline no registry could be asked, so even a Pod is yet to be pinned.
  const gainsDigest =
    (isTemplate || !registry) &&
    mayRequireDigest(images) &&
    isPinned(image, images, namespace) &&
    mayRewrite(use, request, kind, context);
  return {
    use,
    image,
    circumstances: { namespace, now, gainsDigest, groups: isTemplate ? [] : request.userInfo.groups },
  };
}

/** For an image that a mirror renames: the finding if it is denied as written. See `DeniedSource`. */
export function findingOnSource(
  { use, image }: NamedImage,
  images: ImagePolicy,
  circumstances: Circumstances,
): Finding | undefined {
  const { objection } = judgeSource(image, images, circumstances);
  return (
    objection && findingOn(use, objection.code, `${describeUse(use, formatImage(image))} ${objection.why}`)
  );
}

export function exemptionOf({ image }: ImageUse, exception: Exception): Exemption {
  return { kind: 'exception', name: nameOfException(exception), reason: exception.reason, image, exception };
}

export function findingOn(
  { field, image }: ImageUse,
  code: string,
  message: string,
  remedy?: string,
): Finding {
  return { code, message, remedy, field, image };
}
