/** What mirrors, pinning and signatures say about one image. */
import type { Pattern } from '../images/pattern.ts';
import type { Image } from '../images/reference.ts';
import { activeException, type Circumstances } from './allowlist.ts';
import type { Exception } from './exceptions.ts';
import type { ImagePolicy } from './images.ts';
import { MODES, type Mode } from './modes.ts';
import type { Namespace } from './namespaces.ts';
import { appliesIn, type SignatureRule } from './signatures.ts';

/** The image that a Pod written with this one will pull. It is the same object if no mirror applies. */
export function mirrored(image: Image, images: ImagePolicy | undefined): Image {
  if (!images || (image.short && images.shortNames === 'deny')) return image;
  return images.mirrors.rewrite(image);
}

/** The signature rules that the image must all meet, even if it was not rewritten to its registry mirror. */
export function signatureRulesFor(image: Image, images: ImagePolicy): SignatureRule[] {
  const pulled = mirrored(image, images);
  return images.signatures.filter((rule) => rule.images.match(image) ?? rule.images.match(pulled));
}

/** Whether a Pod that pulls this image is given its digest. */
export function isPinned(image: Image, images: ImagePolicy, namespace: Namespace): boolean {
  return needsRegistry(images) && pinningMode(image, images, namespace) !== undefined;
}

/** The strictest mode among the reasons to pin the image, if there is any. */
export function pinningMode(image: Image, images: ImagePolicy, namespace: Namespace): Mode | undefined {
  const reasons = [
    ...(images.pinDigests.match(image) ? [{ mode: undefined }] : []),
    ...signatureRulesFor(image, images).filter((entry) => appliesIn(entry, namespace) !== false),
  ];
  const modes = reasons.map(({ mode }) => mode ?? images.modes.atWorstIn(namespace));
  return MODES.find((mode) => modes.includes(mode));
}

/** The exception that spares the image a signature that it would need. */
export function signatureException(
  image: Image,
  images: ImagePolicy,
  circumstances: Circumstances,
): Exception | undefined {
  const exception = activeException(
    image,
    images.exceptions.filter(({ skipSignatures }) => skipSignatures),
    circumstances,
  );
  const isNeeded =
    exception &&
    signatureRulesFor(image, images).some((entry) => appliesIn(entry, circumstances.namespace) !== false);
  return isNeeded ? exception : undefined;
}

export function mirroredPatterns({ mirrors }: ImagePolicy): readonly Pattern[] {
  return mirrors.moves.map(({ from }) => from);
}

export function pinnedPatterns(images: ImagePolicy): readonly Pattern[] {
  return [...images.pinDigests.patterns, ...images.signatures.flatMap((rule) => rule.images.patterns)];
}

export function needsRegistry(images: ImagePolicy | undefined): boolean {
  return images !== undefined && (images.pinDigests.patterns.length > 0 || images.signatures.length > 0);
}
