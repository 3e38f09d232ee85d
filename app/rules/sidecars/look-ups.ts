/**
 * A template with `whenDown: skip` must not stop a Pod during an outage. If the API server added one whose image is to be
 * pinned or verified, the Pod would then be refused for that image. So such a template is left to the webhook.
 */
import { FALSE, and, literal, not, or } from '../../cel/build.ts';
import type { Condition } from '../../cel/tree.ts';
import { isLeftAsWritten } from '../../gate/mirrors.ts';
import { isEnforced, isInNamespaces } from '../../gate/namespaces.ts';
import { POD } from '../../kubernetes/workloads.ts';
import type { ImagePolicy } from '../../policy/images.ts';
import { imagesOf, type Sidecar, type TemplateImage } from '../../policy/sidecars.ts';
import { signatureRulesFor } from '../../policy/trust.ts';
import { pulledBy } from './clashes.ts';

/** Whether the template may be skipped, and one of its images needs a look-up that fails closed for this Pod. */
export function mustBeSkippedWhenDown(sidecar: Sidecar, images: ImagePolicy | undefined): Condition {
  if (!images || sidecar.whenDown !== 'skip') return FALSE;
  return or(...imagesOf(sidecar).map((use) => needsLookUp(use, images)));
}

function needsLookUp({ image: text, isNeverPulled }: TemplateImage, images: ImagePolicy): Condition {
  const image = pulledBy({ image: text }, images)!;
  const enforces = isEnforced(images.modes);
  const mayBePinned = image.digest === undefined && !isNeverPulled && !!images.pinDigests.match(image);
  const signed = signatureRulesFor(image, images).map(({ namespaces, mode }) =>
    and(isInNamespaces(namespaces, 'exact'), mode ? literal(mode === 'enforce') : enforces),
  );
  // The gate cannot rely on an exception that a label chooses.
  const spared = images.exceptions
    .filter((one) => one.skipSignatures && !one.groups && one.until === undefined && one.image.match(image))
    .map(({ namespaces }) => isInNamespaces(namespaces, 'assume-no-match'));
  return or(
    and(literal(mayBePinned), enforces, not(isLeftAsWritten(images, [POD], 'exact'))),
    and(or(...signed), not(or(...spared))),
  );
}
