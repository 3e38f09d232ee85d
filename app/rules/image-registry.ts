/** What rules may ask of registries, and about which images. */
import { formatImage, type Image } from '../images/reference.ts';
import { objectionTo, type Circumstances, type Objection } from '../policy/allowlist.ts';
import type { ImagePolicy } from '../policy/images.ts';
import type { Mode } from '../policy/modes.ts';
import type { Namespace } from '../policy/namespaces.ts';
import type { Requirement } from '../policy/signatures.ts';
import type { Signer } from '../policy/signers.ts';

/** The request that a look-up is made for. */
export interface LookUpContext {
  /** It decides which credentials may be used. */
  readonly namespace: string;
  /** When the answer is of no more use, in epoch milliseconds. */
  readonly deadline: number;
  /**
   * Called when the registry is down and its last answer is used instead. The text names the registry, the failure
   * and the age of that answer. A caller that leaves this out gets the failure.
   */
  readonly onStaleAnswer?: (cause: string) => void;
}

export type PinnedImage = Image & { readonly digest: string };

/** Whether an image meets a requirement, or else how close its signatures or attestations came. */
export type Signing =
  | { readonly kind: 'signed' }
  | { readonly kind: 'other-key' | 'unreadable' | 'too-large' }
  /** `forbidden`: the registry answered 403, and not 404, for a tag that would hold one. */
  | { readonly kind: 'unsigned'; readonly forbidden?: true }
  /** It has a certificate, and the requirement lists only keys. */
  | { readonly kind: 'keyless' }
  | { readonly kind: 'other-signer'; readonly signers: readonly Signer[] }
  | { readonly kind: 'other-digest'; readonly digest: string }
  /** `invalid`: a keyless signature does not verify. `unmet`: a good attestation fails `require`. */
  | { readonly kind: 'invalid' | 'unmet'; readonly reason: string };

/** Both calls reject with an error that names the registry. */
export interface ImageRegistry {
  /** True for `check` and `audit`, which verify a template's images now. The webhook waits for its Pods. */
  readonly isCommand: boolean;
  digestOf(image: Image, lookUpContext: LookUpContext): Promise<string>;
  /** `image` names the repository that holds the signatures, and the digest that they must be about. */
  signingOf(image: PinnedImage, requirement: Requirement, lookUpContext: LookUpContext): Promise<Signing>;
}

/** What the allowlist has against the image, whatever digest its tag stands for. */
export function objectionBeforeLookUp(
  image: Image,
  images: ImagePolicy,
  circumstances: Circumstances,
): Objection | undefined {
  return objectionTo(image, images, { ...circumstances, gainsDigest: true, digestIsOfTag: true });
}

/**
 * An image that the allowlist objects to is not looked up, so a tenant cannot make us call a host of their choice. But
 * where the allowlist does not deny, an entry of `images.signatures` that enforces must still be met. `mode` is that of
 * the look-up.
 */
export function overridesObjection(mode: Mode, images: ImagePolicy, namespace: Namespace): boolean {
  return mode === 'enforce' && images.modes.atWorstIn(namespace) !== 'enforce';
}

/** For an outcome's `unchecked`. */
export function digestNotChecked(image: Image): string {
  return `the digest of ${formatImage({ ...image, digest: undefined })}`;
}

/** Whether the image's tag currently resolves to its digest. False if the look-up fails. */
export async function isDigestOfTag(
  image: Image,
  { registry, namespace, deadline }: { registry?: ImageRegistry; namespace: Namespace; deadline: number },
): Promise<boolean> {
  const lookUpContext = { namespace: namespace.name, deadline, onStaleAnswer: () => undefined };
  const digest = await registry
    ?.digestOf({ ...image, digest: undefined }, lookUpContext)
    .catch(() => undefined);
  return digest === image.digest;
}
