/**
 * Denies images that lack a signature or an attestation by a listed key or signer. It verifies the digest in the
 * Pod's own image fields, which is what will run, and reads no annotation.
 */
import { and, not } from '../cel/build.ts';
import { isExcepted } from '../gate/exceptions.ts';
import { isCovered } from '../gate/image-names.ts';
import { POD_IMAGE_CHANGES, onlyIn, type Match } from '../gate/match.ts';
import { mayBringImage } from '../gate/pod-images.ts';
import { signedPatternsOf } from '../gate/signatures.ts';
import { formatImage, type Image } from '../images/reference.ts';
import { POD } from '../kubernetes/workloads.ts';
import { messageOf } from '../messages/errors.ts';
import { resolveImage, type ImagePolicy } from '../policy/images.ts';
import { MODES, type Mode } from '../policy/modes.ts';
import type { Namespace } from '../policy/namespaces.ts';
import type { Policy } from '../policy/policy.ts';
import { appliesIn, type Requirement, type SignatureRule } from '../policy/signatures.ts';
import { signatureException, signatureRulesFor } from '../policy/trust.ts';
import {
  isDigestOfTag,
  objectionBeforeLookUp,
  overridesObjection,
  type LookUpContext,
  type ImageRegistry,
} from './image-registry.ts';
import {
  asPulled,
  findingOn,
  mayRewrite,
  namedImagesIn,
  type NamedImage,
  type PulledImage,
} from './named-images.ts';
import { TooLarge } from './objects.ts';
import { describeUse, imageModes, isStaticPod, newImagesIn, workloadIn } from './pods.ts';
import { outageWarning } from './registry-outage.ts';
import type { AdmissionRequest, Finding, Rule, RuleContext } from './rule.ts';
import { codeFor, describeFailure, describeRequired, remedyFor } from './signature-messages.ts';

/** One image, and one signature or attestation that an entry of `images.signatures` requires of it. */
interface Check extends NamedImage {
  readonly entry: SignatureRule;
  readonly requirement: Requirement;
  readonly mode: Mode;
  readonly isFromMirror: boolean;
  /** An exception spares its tag, but it has a digest too, as pinning leaves it. */
  readonly isSparedByTag: boolean;
  /** Whether the check applies depends on labels that cannot be read. That is a finding in the entry's own mode. */
  readonly labelError?: Error;
}

export const signatures: Rule = {
  name: 'signatures',
  subject: 'workloads',
  modes: imageModes,
  match,
  validate(request, context) {
    const { policy, registry, deadline, namespace } = context;
    const { images } = policy;
    const kind = workloadIn(request);
    if (!images?.signatures.length || !kind) return undefined;
    const isTemplate = kind !== POD;
    if (isTemplate && registry && !registry.isCommand) return undefined;

    let namedImages: NamedImage[];
    try {
      namedImages = namedImagesIn(request, kind, images);
    } catch (error) {
      // In the rule's own mode this might only warn, and a huge pod would then pass with unsigned images.
      if (!(error instanceof TooLarge && enforcesAlone(images, namespace))) throw error;
      return {
        findings: [{ code: error.code, message: error.message, field: error.field, mode: 'enforce' }],
      };
    }

    const needed = namedImages.flatMap((named) => checksOf(asPulled(named, request, kind, context), images));
    const unverifiable =
      isTemplate || isStaticPod(request) ? [] : findingsOnUnverifiable(request, images, context);
    if (needed.length === 0) return unverifiable.length > 0 ? { findings: unverifiable } : undefined;
    const inModeOf = (check: Check, findings: Finding[]): Finding[] => {
      const mode = check.mode === 'enforce' && isStaticPod(request) ? 'warn' : check.mode;
      return findings.map((finding) => ({ mode, ...finding }));
    };
    if (!registry) {
      const staysUnpinned = ({ use, image }: Check): boolean =>
        !isTemplate && image.digest === undefined && !mayRewrite(use, request, kind, context);
      const undecided = needed.filter((check) => !staysUnpinned(check));
      const findings = needed.filter(staysUnpinned).flatMap((check) => inModeOf(check, [lacksDigest(check)]));
      return {
        findings: withoutRepeats([...unverifiable, ...findings]),
        unchecked: [...new Set(undecided.map(({ image }) => `the signature of ${formatImage(image)}`))],
      };
    }

    const lookUpContext = { namespace: request.namespace, deadline };
    const results = needed.map(async (check): Promise<Finding[]> => {
      if (check.isSparedByTag && (await isDigestOfTag(check.image, context))) return [];
      const findings = check.labelError
        ? [lookUpFailed(check, check.labelError)]
        : await verify(check, isTemplate, registry, lookUpContext);
      return inModeOf(check, findings);
    });
    return Promise.all(results).then((all) => ({
      findings: withoutRepeats([...unverifiable, ...all.flat()]),
    }));
  },
};

function checksOf({ use, image, circumstances }: PulledImage, images: ImagePolicy): Check[] {
  const { namespace } = circumstances;
  const entries = signatureRulesFor(image, images);
  if (entries.length === 0) return [];
  let isAllowed = true;
  let isSparedByTag = false;
  let imageError: Error | undefined;
  try {
    if (signatureException(image, images, circumstances)) return [];
    isAllowed = !objectionBeforeLookUp(image, images, circumstances);
    isSparedByTag = !!signatureException(image, images, { ...circumstances, digestIsOfTag: true });
  } catch (error) {
    imageError = error as Error;
  }
  const isFromMirror = images.mirrors.serves(image);
  return entries.flatMap((entry) => {
    const mode = entry.mode ?? images.modes.atWorstIn(namespace);
    if (!isAllowed && !overridesObjection(mode, images, namespace)) return [];
    const applies = appliesIn(entry, namespace);
    if (applies === false) return [];
    const labelError = applies === true ? imageError : applies;
    const check = { use, image, entry, mode, isFromMirror, isSparedByTag, labelError };
    return entry.requirements.map((requirement) => ({ ...check, requirement }));
  });
}

/** Only the pattern `*` covers it. */
const ANY_IMAGE: Image = { host: '', path: '', tag: '', short: false };

/**
 * A node may also run an image placeholder, or a name that is not valid here, such as a bare image ID. Where the
 * allowlist only warns about them, they must not get past an entry that enforces.
 */
function findingsOnUnverifiable(
  request: AdmissionRequest,
  images: ImagePolicy,
  { namespace, now }: RuleContext,
): Finding[] {
  if (!images.signatures.some(({ mode }) => mode === 'enforce')) return [];
  const circumstances = { namespace, now, groups: request.userInfo.groups };
  return newImagesIn(request, POD).flatMap((use) => {
    const image = resolveImage(images, use.image);
    const isPlaceholder = images.placeholders.includes(use.image);
    if (!isPlaceholder && !('malformed' in image)) return [];
    // This may need the namespace's labels, so it comes after the test that settles most images.
    if (!enforcesAlone(images, namespace)) return [];
    const [code, cause] = isPlaceholder
      ? ['placeholder-image', 'is a placeholder that nothing has replaced']
      : ['invalid-image', 'is not a valid image name'];
    return checksOf({ use, image: 'malformed' in image ? ANY_IMAGE : image, circumstances }, images)
      .filter(({ mode }) => mode === 'enforce')
      .map(({ requirement, mode }) => {
        const message = `${describeUse(use)} needs ${describeRequired(requirement)}, and ${cause}`;
        return { ...findingOn(use, code, message), mode };
      });
  });
}

function match({ images }: Policy): Match[] {
  if (!images) return [];
  const spared = images.exceptions.filter(({ skipSignatures }) => skipSignatures);
  return signedPatternsOf(images).map(({ patterns, namespaces, modes }) => {
    // A Pod whose image was not rewritten to its registry mirror is verified too.
    const names = images.mirrors.sourcesOf(patterns).patterns;
    return onlyIn(namespaces, {
      phase: 'validate',
      webhook: 'pods',
      resources: POD_IMAGE_CHANGES,
      when: 'an image needs a signature',
      modes,
      imagesUnder: names,
      // A placeholder that is still there by now would be pulled like any image.
      condition: mayBringImage({ ...images, placeholders: [] }, (name) =>
        and(isCovered(name, names), not(isExcepted(name, spared, 'assume-no-match'))),
      ),
    });
  });
}

/** Whether an entry is enforced in a namespace where the allowlist is not. */
function enforcesAlone({ modes, signatures }: ImagePolicy, namespace: Namespace): boolean {
  return (
    modes.atWorstIn(namespace) !== 'enforce' &&
    signatures.some((entry) => entry.mode === 'enforce' && appliesIn(entry, namespace) !== false)
  );
}

async function verify(
  check: Check,
  isTemplate: boolean,
  registry: ImageRegistry,
  lookUpContext: LookUpContext,
): Promise<Finding[]> {
  const { image, entry, requirement } = check;
  if (image.digest === undefined && !isTemplate) return [lacksDigest(check)];
  try {
    const pinned = { ...image, digest: image.digest ?? (await registry.digestOf(image, lookUpContext)) };
    const stored = { ...pinned, ...entry.repository };
    const warnings: Finding[] = [];
    const onStaleAnswer = (cause: string): void =>
      void warnings.push(outageWarning(check.use, 'verified', cause, check.mode));
    const signing = await registry.signingOf(stored, requirement, { ...lookUpContext, onStaleAnswer });
    if (signing.kind === 'signed') return warnings;
    const problem = describeFailure(signing, requirement, entry);
    const remedy = remedyFor(signing, requirement, check.isFromMirror && !entry.repository);
    return [finding({ ...check, image: pinned }, codeFor(signing, requirement), problem, remedy)];
  } catch (error) {
    return [lookUpFailed(check, error)];
  }
}

function lacksDigest(check: Check): Finding {
  const problem = `needs ${describeRequired(check.requirement)}, and has no digest to verify; its tag could move`;
  return finding(check, 'digest-required', problem);
}

function lookUpFailed(check: Check, error: unknown): Finding {
  return finding(
    check,
    'signature-lookup-failed',
    `needs ${describeRequired(check.requirement)}, which could not be checked: ${messageOf(error)}`,
  );
}

function finding({ use, image }: NamedImage, code: string, problem: string, remedy?: string): Finding {
  return findingOn(use, code, `${describeUse(use, formatImage(image))} ${problem}`, remedy);
}

/** Two entries that fail an image in the same way give one finding, in the stricter mode. */
function withoutRepeats(findings: Finding[]): Finding[] {
  const byMessage = new Map<string, Finding>();
  for (const one of findings) {
    const earlier = byMessage.get(one.message);
    if (!earlier || MODES.indexOf(one.mode!) < MODES.indexOf(earlier.mode!)) byMessage.set(one.message, one);
  }
  return [...byMessage.values()];
}
