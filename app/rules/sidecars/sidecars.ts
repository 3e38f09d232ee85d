/**
 * Adds the policy's sidecar templates to a new Pod, and keeps the image of a required one from being changed later.
 * Reads the Pod's labels, containers and volumes.
 */
import { OPT_OUT_WORDS } from '../../kubernetes/names.ts';
import { POD } from '../../kubernetes/workloads.ts';
import { messageOf, quote } from '../../messages/errors.ts';
import type { Namespace } from '../../policy/namespaces.ts';
import { INJECT_LABEL, requirementsOf, type Sidecar } from '../../policy/sidecars.ts';
import { isDigestOfTag } from '../image-registry.ts';
import { listAt, textAt, type Fields } from '../objects.ts';
import { hasLabels, isChangeablePod, newImagesIn } from '../pods.ts';
import type { AdmissionRequest, Finding, Rule, RuleContext } from '../rule.ts';
import { sidecarChange } from './change.ts';
import { hasRepositoryOf, pulledBy } from './clashes.ts';
import { inject } from './inject.ts';
import { matchSidecars } from './match.ts';
import { withoutMark } from './unverified.ts';

export const sidecars: Rule = {
  name: 'sidecars',
  subject: 'workloads',
  // A second injection would write over what other webhooks have added to a required sidecar.
  stage: 'once',
  match: matchSidecars,
  changes: { pods: sidecarChange },

  mutate(request, { policy, namespace }) {
    if (policy.sidecars.length === 0 || request.operation !== 'CREATE' || !isChangeablePod(request))
      return undefined;
    const skipped: Finding[] = [];
    const wanted = policy.sidecars.filter((sidecar) => {
      try {
        return isWanted(sidecar, request.object, namespace);
      } catch (error) {
        if (sidecar.whenDown !== 'skip') throw error;
        const message = `sidecar ${quote(sidecar.name)} was not added: ${messageOf(error)}`;
        skipped.push({ code: 'sidecar-missing', mode: 'warn', message });
        return false;
      }
    });
    if (wanted.length === 0) return skipped.length > 0 ? { findings: skipped } : undefined;
    // Throws for a pod that is too large, before any work is spent on it.
    newImagesIn(request, POD);
    const unmarked = withoutMark(request.object);
    const { object = unmarked, findings = [] } = inject(unmarked ?? request.object, wanted, policy.images);
    return { object, findings: [...skipped, ...findings] };
  },

  validate(request, context) {
    const { policy } = context;
    const required = request.operation === 'UPDATE' ? policy.sidecars.filter(({ required }) => required) : [];
    if (required.length === 0 || !isChangeablePod(request)) return undefined;
    const results = required.flatMap((sidecar) =>
      sidecar.containers.map((part) => judgeUpdate(sidecar, part, request, context)),
    );
    return Promise.all(results).then((all) => ({ findings: all.flat() }));
  },
};

async function judgeUpdate(
  sidecar: Sidecar,
  part: Sidecar['containers'][number],
  { object, oldObject }: AdmissionRequest,
  context: RuleContext,
): Promise<Finding[]> {
  const { name, list } = sidecar;
  const [before, after] = [oldObject, object].map((pod) =>
    listAt(pod, ['spec', list]).find((one) => one.name === part.name),
  );
  const wasOurs = before && hasRepositoryOf(before, part, context.policy.images);
  if (!wasOurs || after?.image === before.image) return [];
  // This may need the namespace's labels, so it comes after the tests that settle most updates.
  if (!isWanted(sidecar, oldObject, context.namespace)) return [];
  if (after && (await hasVersionOf(after, part, context))) return [];
  const owner = `container ${quote(part.name)} belongs to the required sidecar ${quote(name)}`;
  return [{ code: 'sidecar-changed', message: `${owner}, so its image must be ${quote(part.image)}` }];
}

/** A digest decides what is pulled, so one beside the template's tag must be the one that pinning would write. */
async function hasVersionOf(item: Fields, part: Fields, context: RuleContext): Promise<boolean> {
  const { images } = context.policy;
  if (!hasRepositoryOf(item, part, images)) return false;
  const [own, wanted] = [pulledBy(item, images)!, pulledBy(part, images)!];
  if (wanted.digest !== undefined) return own.digest === wanted.digest;
  if ((own.tag ?? 'latest') !== (wanted.tag ?? 'latest')) return false;
  return own.digest === undefined || isDigestOfTag(own, context);
}

/** Throws if the answer depends on a namespace label that cannot be read. */
function isWanted(sidecar: Sidecar, pod: unknown, namespace: Namespace): boolean {
  const label = (key: string): string | undefined => textAt(pod, ['metadata', 'labels', key]);
  const optsOut = OPT_OUT_WORDS.includes((label(sidecar.label) ?? label(INJECT_LABEL) ?? '').toLowerCase());
  return (
    (sidecar.required || !optsOut) &&
    hasLabels(pod, POD, requirementsOf(sidecar)) &&
    (sidecar.namespaces?.has(namespace) ?? true)
  );
}
