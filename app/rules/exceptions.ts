/**
 * Records each use of an exception, as evidence for auditors. It never objects, and its webhook fails open, so an
 * exception holds also while nothing can be recorded.
 */
import { FALSE, and } from '../cel/build.ts';
import type { Condition } from '../cel/tree.ts';
import { mayBeExcepted } from '../gate/exceptions.ts';
import { POD_IMAGE_CHANGES, TEMPLATE_CHANGES, type Match } from '../gate/match.ts';
import { mayBringImage } from '../gate/pod-images.ts';
import { isMemberOfAny } from '../gate/request.ts';
import { withoutVersion } from '../images/pattern.ts';
import type { Image } from '../images/reference.ts';
import { POD, TEMPLATE_KINDS } from '../kubernetes/workloads.ts';
import { exceptionNeededBy, judgeSource } from '../policy/allowlist.ts';
import type { Exception } from '../policy/exceptions.ts';
import type { ImagePolicy } from '../policy/images.ts';
import { Modes } from '../policy/modes.ts';
import { NamespaceSet } from '../policy/namespaces.ts';
import type { Policy } from '../policy/policy.ts';
import { isPinned, signatureException } from '../policy/trust.ts';
import { asPulled, exemptionOf, namedImagesIn, type PulledImage } from './named-images.ts';
import { workloadIn } from './pods.ts';
import type { Exemption, Rule } from './rule.ts';

export const exceptions: Rule = {
  name: 'exceptions',
  subject: 'workloads',
  stage: 'record',
  // In audit mode, even an internal error in this rule denies nothing.
  modes: () => new Modes('audit'),
  match,
  validate(request, context) {
    const { images } = context.policy;
    const kind = workloadIn(request);
    if (!images?.exceptions.length || !kind) return undefined;
    const exemptions = namedImagesIn(request, kind, images).flatMap((named): Exemption | [] => {
      const exception = exceptionUsedBy(named.image, asPulled(named, request, kind, context), images);
      return exception ? exemptionOf(named.use, exception) : [];
    });
    return exemptions.length > 0 ? { exemptions } : undefined;
  },
};

/** The exception without which the image would be refused, as written or as it will be pulled. */
function exceptionUsedBy(written: Image, pulled: PulledImage, images: ImagePolicy): Exception | undefined {
  const { image } = pulled;
  const digestIsOfTag = isPinned(image, images, pulled.circumstances.namespace);
  const circumstances = { ...pulled.circumstances, digestIsOfTag };

  const asWritten = image !== written && judgeSource(written, images, pulled.circumstances).exception;
  if (asWritten) return asWritten;
  const forAllowlist = exceptionNeededBy(image, images, circumstances);
  if (forAllowlist) return forAllowlist;
  // Pinning has put a digest beside the tag, which hides a `latest` that needed the exception.
  const forLatest =
    digestIsOfTag &&
    image.tag === 'latest' &&
    exceptionNeededBy({ ...image, digest: undefined }, images, { ...circumstances, gainsDigest: true });
  return forLatest || signatureException(image, images, circumstances);
}

function match({ images }: Policy): Match[] {
  if (!images?.exceptions.length) return [];
  const scopes = images.exceptions.map(({ namespaces }) => namespaces?.selectors);
  const common = {
    phase: 'validate',
    when: 'an image may pass by an exception, to record that',
    namespaces: scopes.every((one) => one !== undefined) ? new NamespaceSet(scopes.flat()) : undefined,
    failurePolicy: 'Ignore',
    timeoutSeconds: 2,
  } as const;
  return [
    { kinds: [POD], webhook: 'record-pods', resources: POD_IMAGE_CHANGES },
    { kinds: TEMPLATE_KINDS, webhook: 'record-workloads', resources: TEMPLATE_CHANGES },
  ].flatMap(({ kinds, ...target }): Match[] => {
    // A template still has the names that mirrors will change, and a pin may have put a digest beside a tag.
    const usable = images.exceptions.map((one) => ({
      ...one,
      image: images.mirrors.sourcesOf(one.image.patterns.map(withoutVersion)),
    }));
    const mayUse = (some: readonly Exception[]): Condition =>
      some.length > 0 ? mayBringImage(images, (name) => mayBeExcepted(name, some), { kinds }) : FALSE;
    const forAll = usable.filter(({ groups }) => !groups);
    const match = { ...common, ...target, condition: mayUse(forAll) };
    if (!kinds.includes(POD)) return [match];

    // These often cover every image, so it is the user who rules most requests out.
    const forGroups = usable.filter(({ groups }) => groups);
    const isMember = isMemberOfAny(forGroups.flatMap(({ groups }) => groups!));
    return [
      { ...match, imagesUnder: forAll.flatMap(({ image }) => image.patterns) },
      { ...match, condition: and(isMember, mayUse(forGroups)) },
    ];
  });
}
