/**
 * Keeps images from untrusted sources out of the cluster. Reads every image of a Pod or a workload's template:
 * containers, init and ephemeral containers, and image volumes.
 */
import { allowlistMatches } from '../gate/allowlist.ts';
import { isPathPrefix, type Pattern } from '../images/pattern.ts';
import { formatImage, type Image } from '../images/reference.ts';
import { POD, type WorkloadKind } from '../kubernetes/workloads.ts';
import { allowedIn, objectionTo } from '../policy/allowlist.ts';
import { resolveImage, type ImagePolicy } from '../policy/images.ts';
import { namespaceWith, type Namespace } from '../policy/namespaces.ts';
import { isPinned, mirrored } from '../policy/trust.ts';
import { allowlistNotes } from './allowlist-notes.ts';
import { digestNotChecked, isDigestOfTag } from './image-registry.ts';
import { asPulled, findingOn, findingOnSource } from './named-images.ts';
import { newImagesWithOriginals } from './original-images.ts';
import { describeUse, imageModes, isStaticPod, workloadIn, type ImageUse } from './pods.ts';
import type { AdmissionRequest, Finding, Outcome, Rule, RuleContext } from './rule.ts';

/** More patterns than this would bury the findings. */
const PATTERNS_SHOWN = 10;

export const allowedImages: Rule = {
  name: 'allowed-images',
  subject: 'workloads',
  modes: imageModes,
  notes: allowlistNotes,
  match: ({ images }) => (images ? allowlistMatches(images) : []),
  validate(request, context) {
    const { images } = context.policy;
    const kind = workloadIn(request);
    if (!images || !kind) return undefined;

    const unchecked: string[] = [];
    const conclude = (all: (Finding | undefined)[]): Outcome | undefined => {
      const findings = all.filter((finding) => finding !== undefined);
      if (findings.length === 0) return unchecked.length > 0 ? { unchecked } : undefined;
      const onlyWarn = isStaticPod(request) && images.modes.in(context.namespace) === 'enforce';
      return {
        findings: onlyWarn ? findings.map((finding) => ({ ...finding, mode: 'warn' })) : findings,
        unchecked,
      };
    };
    const results = newImagesWithOriginals(request, kind, images).map((use) =>
      judge(use, request, kind, context, unchecked),
    );
    return results.some((result) => result instanceof Promise)
      ? Promise.all(results.map((result) => Promise.resolve(result))).then(conclude)
      : conclude(results as (Finding | undefined)[]);
  },
};

/** What only a registry could tell is added to `unchecked`, if there is none to ask. */
function judge(
  use: ImageUse,
  request: AdmissionRequest,
  kind: WorkloadKind,
  context: RuleContext,
  unchecked: string[],
): Finding | undefined | Promise<Finding | undefined> {
  const { namespace } = context;
  const images = context.policy.images!;
  if (images.placeholders.includes(use.image)) {
    return kind === POD
      ? findingOn(use, 'placeholder-image', `${describeUse(use)} is a placeholder that nothing has replaced`)
      : undefined;
  }
  const written = resolveImage(images, use.image);
  if ('malformed' in written) {
    return findingOn(
      use,
      'invalid-image',
      `${describeUse(use)} is not a valid image name: ${written.malformed}`,
    );
  }

  const { image, circumstances } = asPulled({ use, image: written }, request, kind, context);
  // A template's image is renamed only here. For a Pod, the rule on mirrors has made this test.
  const asWritten = image !== written && findingOnSource({ use, image: written }, images, circumstances);
  if (asWritten) return asWritten;
  const objection = objectionTo(image, images, circumstances);
  if (!objection) return undefined;
  // Offline, reading an unknown label only to word the remedy would mark the verdict as not checked.
  const forRemedy = namespace.unknownLabelReads === undefined ? namespace : namespaceWith(namespace.name);
  const finding = findingOn(
    use,
    objection.code,
    `${describeUse(use, objection.code === 'short-name' ? use.image : formatImage(image))} ${objection.why}`,
    objection.code === 'untrusted-registry'
      ? whatIsAllowed(image, images, forRemedy) + aboutMirrors(image, images)
      : undefined,
  );
  // Pinning writes a digest beside an allowed tag. Only the registry can tell that from a digest of the user's choice.
  const mayBePin =
    image.digest !== undefined &&
    isPinned(image, images, namespace) &&
    !objectionTo(image, images, { ...circumstances, digestIsOfTag: true });
  if (!mayBePin) return finding;
  if (context.registry) return isDigestOfTag(image, context).then((isPin) => (isPin ? undefined : finding));
  unchecked.push(digestNotChecked(image));
  return undefined;
}

/** All of a short list. Of a long one, the patterns on the image's own registry come first. */
function whatIsAllowed(image: Image, images: ImagePolicy, namespace: Namespace): string {
  const all = allowedIn(images, namespace);
  // A report on many namespaces has a line for each that has patterns of its own.
  const label = all.length > images.allow.patterns.length ? `Allowed in ${namespace.name}` : 'Allowed';
  if (all.length === 0) return 'No registry is allowed in this namespace.';
  const texts = (patterns: Iterable<Pattern>): string[] => [...patterns].map(({ text }) => text);
  if (all.length <= PATTERNS_SHOWN) return `${label}: ${texts(all).join(', ')}.`;
  const near = all.filter(({ host }) => host === image.host).slice(0, PATTERNS_SHOWN);
  const shown = texts(new Set([...near, ...all.slice(0, PATTERNS_SHOWN)])).slice(0, PATTERNS_SHOWN);
  return `${label}: ${shown.join(', ')}, and ${all.length - shown.length} more in policy.yaml.`;
}

/** The name that is judged may not be the one that the user wrote, or the one that other Pods are given. */
function aboutMirrors(image: Image, images: ImagePolicy): string {
  const moved = mirrored(image, images);
  if (moved !== image)
    return ` This image is left as written, so the mirror ${moved.host} does not count for it.`;
  const mirror = images.mirrors.moves.find(({ to }) => to.host === image.host && isPathPrefix(to, image));
  return mirror
    ? ` Images of ${mirror.from.text} are pulled from ${mirror.to.text}, and judged by that name.`
    : '';
}
