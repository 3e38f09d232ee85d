/** Turns a Pod's new tags into `tag@digest`, so that a tag that moves later changes nothing that runs. */
import { and, contains, not } from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { mayBeExcepted } from '../gate/exceptions.ts';
import type { Match } from '../gate/match.ts';
import { rewriteMatches } from '../gate/mirrors.ts';
import { signedPatternsOf } from '../gate/signatures.ts';
import { formatImage } from '../images/reference.ts';
import { POD } from '../kubernetes/workloads.ts';
import { messageOf } from '../messages/errors.ts';
import type { Mode } from '../policy/modes.ts';
import type { Policy } from '../policy/policy.ts';
import { needsRegistry, pinningMode, signatureException } from '../policy/trust.ts';
import { digestNotChecked, objectionBeforeLookUp, overridesObjection } from './image-registry.ts';
import { findingOn, isPinOf, mayRewrite, namedImagesIn, type NamedImage } from './named-images.ts';
import { withValues } from './objects.ts';
import { describeUse, imageBefore, imageModes, isChangeablePod } from './pods.ts';
import { outageWarning } from './registry-outage.ts';
import type { AdmissionRequest, Finding, Rule, RuleContext } from './rule.ts';

/** An image to pin. `mode` says what a failed look-up leads to. */
interface Tagged extends NamedImage {
  readonly mode: Mode;
}

interface Pin {
  readonly pinned?: string;
  readonly findings?: readonly Finding[];
  readonly unchecked?: string;
}

export const pinDigests: Rule = {
  name: 'pin-digests',
  subject: 'workloads',
  modes: imageModes,
  match,
  mutate(request, context) {
    const { images } = context.policy;
    if (!images || !needsRegistry(images) || !isChangeablePod(request)) return undefined;
    const tagged = namedImagesIn(request, POD, images).flatMap(({ use, image }): Tagged | [] => {
      const mode = image.digest === undefined && pinningMode(image, images, context.namespace);
      return mode ? { use, image, mode } : [];
    });
    if (tagged.length === 0) return undefined;

    const before = imageBefore(request);
    const pins = tagged.map((one) =>
      pin(one, before(one.use), request, context).catch((error) => failure(one, error)),
    );
    return Promise.all(pins).then((all) => {
      const changes = all.flatMap(({ pinned }, at) =>
        pinned ? [[tagged[at]!.use.field, pinned] as const] : [],
      );
      return {
        object: changes.length > 0 ? withValues(request.object, changes) : undefined,
        findings: all.flatMap(({ findings = [] }) => findings),
        unchecked: all.flatMap(({ unchecked }) => unchecked ?? []),
      };
    });
  },
};

function match({ images }: Policy): Match[] {
  if (!images) return [];
  const when = 'a tag must be pinned to a digest';
  const lacksDigest = (name: Cel<string>): Condition => not(contains(name, '@'));
  // This phase cannot tell whether an exception's date and labels hold, so for its images the webhook fails open. If
  // it does not hold, validation refuses the missing digest.
  const mayBeSpared = (name: Cel<string>): Condition =>
    mayBeExcepted(
      name,
      images.exceptions.filter(({ skipSignatures }) => skipSignatures),
    );
  const isUnsure = images.exceptions.some(
    ({ skipSignatures, until, namespaces }) => skipSignatures && (until ?? namespaces?.labels.length),
  );
  return [
    ...rewriteMatches(when, images, images.pinDigests.patterns, lacksDigest),
    ...signedPatternsOf(images).flatMap(({ patterns, ...scope }) => [
      ...rewriteMatches(
        when,
        images,
        patterns,
        (name) => and(lacksDigest(name), not(mayBeSpared(name))),
        scope,
      ),
      ...rewriteMatches(
        `${when}, unless an exception holds`,
        images,
        isUnsure ? patterns : [],
        (name) => and(lacksDigest(name), mayBeSpared(name)),
        {
          ...scope,
          webhook: 'pin-unless-excepted',
          failurePolicy: 'Ignore',
        },
      ),
    ]),
  ];
}

/** Rejects if the registry, or a namespace label that the answer depends on, cannot be read. */
async function pin(
  tagged: Tagged,
  running: string | undefined,
  request: AdmissionRequest,
  context: RuleContext,
): Promise<Pin> {
  const { use, image, mode } = tagged;
  const { policy, registry, now, deadline, namespace } = context;
  const images = policy.images!;
  const circumstances = { namespace, now, groups: request.userInfo.groups };
  if (!mayRewrite(use, request, POD, context)) return {};
  if (!images.pinDigests.match(image) && signatureException(image, images, circumstances)) return {};
  // Applying a Pod's manifest again brings back the bare tag. A new digest for it would restart the container.
  if (isPinOf(image, running, images)) return { pinned: running };
  const objection = objectionBeforeLookUp(image, images, circumstances);
  if (objection && !overridesObjection(mode, images, namespace)) return {};
  if (!registry) return { unchecked: digestNotChecked(image) };

  // Validation accepts `latest` beside a digest, so this is the last chance to warn about it.
  const findings: Finding[] =
    objection?.code === 'latest-tag'
      ? [findingOn(use, objection.code, `${describeUse(use, formatImage(image))} ${objection.why}`)]
      : [];
  const onStaleAnswer = (cause: string): void =>
    void findings.push(outageWarning(use, 'pinned', cause, mode));
  const digest = await registry.digestOf(image, { namespace: namespace.name, deadline, onStaleAnswer });
  return { pinned: `${use.image}${image.tag === undefined ? ':latest' : ''}@${digest}`, findings };
}

function failure({ use, mode }: Tagged, error: unknown): Pin {
  const message = `${describeUse(use)} could not be pinned to a digest: ${messageOf(error)}`;
  return { findings: [{ ...findingOn(use, 'digest-lookup-failed', message), mode }] };
}
