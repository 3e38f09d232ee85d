/**
 * The verdict on creating an object, and on the Pods that would follow from it. The cluster never changes a
 * workload's template, but it changes and judges each Pod made from it, so `check` and `audit` judge that Pod too.
 */
import { builtInKind, type Kind } from '../kubernetes/kinds.ts';
import { POD, type WorkloadKind } from '../kubernetes/workloads.ts';
import { formatPath, type FieldPath } from '../messages/field-path.ts';
import { MODES } from '../policy/modes.ts';
import { needsRegistry } from '../policy/trust.ts';
import { groupBy } from '../values/group-by.ts';
import { admit, review, type RuledFinding, type Verdict } from './engine.ts';
import type { ImageRegistry } from './image-registry.ts';
import { Unreadable, fieldsAt, isFields, valueAt, type Fields } from './objects.ts';
import { workloadIn } from './pods.ts';
import type { AdmissionRequest, Context } from './rule.ts';
import type { Candidate } from './user-rules/judge.ts';

export interface Simulation extends Verdict {
  /** The Pod that a template would make, if a rule changes it. */
  readonly pod?: { readonly before: Fields; readonly after: Fields };
}

export interface Creation extends Pick<AdmissionRequest, 'namespace' | 'name' | 'object'> {
  readonly kind: Kind;
  /** For a static pod, the node that runs it. */
  readonly staticPodNode?: string;
  /** The groups of whoever creates it. By default, none. */
  readonly groups?: readonly string[];
}

/** Each finding's field is in the object as it was written. */
export async function simulate(creation: Creation, context: Context): Promise<Simulation> {
  const verdict = await simulateWebhook(creation, context);
  const object = verdict.object ?? creation.object;
  if (context.policy.rules.length === 0 || creation.staticPodNode || !isFields(object)) return verdict;
  const { judgeByRules } = await (userRules ??= import('./user-rules/judge.ts'));
  const pods = await withDigests(creation, { object, changedPod: verdict.pod?.after }, context);
  const { findings, unchecked } = await judgeByRules({ ...creation, ...pods }, context);
  return {
    ...verdict,
    findings: [...verdict.findings, ...findings],
    unchecked: [...verdict.unchecked, ...unchecked],
  };
}

let userRules: Promise<typeof import('./user-rules/judge.ts')> | undefined;

/** It gives every tag the same digest, and is asked nothing else. */
const PRETEND_REGISTRY: ImageRegistry = {
  isCommand: true,
  digestOf: () => Promise.resolve(`sha256:${'0'.repeat(64)}`),
  signingOf: () => Promise.resolve({ kind: 'unsigned' }),
};

type Changed = Pick<Candidate, 'object' | 'changedPod'>;

/** In the cluster, the policy's `rules` see a Pod after pinning. Offline, a digest of zeros stands for each real one. */
async function withDigests(creation: Creation, changed: Changed, context: Context): Promise<Changed> {
  if (context.registry || !needsRegistry(context.policy.images)) return changed;
  const request = requestFor(creation);
  const workload = workloadIn(request);
  const pod =
    workload === POD ? changed.object : workload && (changed.changedPod ?? podOf(request, workload));
  if (!pod) return changed;
  const { object: pinned } = await review(
    { phase: 'mutate', subject: 'workloads', stage: 'main' },
    { ...request, kind: POD, resource: POD, object: pod },
    { ...context, registry: PRETEND_REGISTRY },
  );
  if (!pinned) return changed;
  return workload === POD ? { object: pinned } : { ...changed, changedPod: pinned };
}

async function simulateWebhook(creation: Creation, context: Context): Promise<Simulation> {
  const request = requestFor(creation);
  const own = await admit(request, context, 'workloads');
  const workload = workloadIn(request);
  if (workload === POD) {
    const findings = own.findings.map((one) => ({
      ...one,
      field: fieldAsWritten(one.field, own.object, request.object),
    }));
    return { ...own, findings };
  }
  const pod = workload && podOf(request, workload);
  if (!pod) return own;

  const pods = await admit(
    { ...request, kind: POD, resource: POD, name: '', object: pod },
    context,
    'workloads',
  );
  const reported = groupBy(own.findings, ({ field }) => formatPath(field ?? []));
  const podFindings = pods.findings.flatMap((finding): RuledFinding | [] => {
    const field = [
      ...workload.specPath.slice(0, -1),
      ...(fieldAsWritten(finding.field, pods.object, pod) ?? []),
    ];
    const { image, mode } = finding;
    const isAsGrave = (other: RuledFinding): boolean => MODES.indexOf(other.mode) <= MODES.indexOf(mode);
    // The template's own verdict has it already, or it is an image placeholder, which another webhook will replace.
    const isRedundant =
      image !== undefined &&
      ((reported.get(formatPath(field)) ?? []).some(isAsGrave) ||
        context.policy.images?.placeholders.includes(image));
    return isRedundant ? [] : { ...finding, field, message: `in its Pods, ${finding.message}` };
  });
  return {
    object: own.object,
    auditAnnotations: own.auditAnnotations,
    findings: [...own.findings, ...podFindings],
    changedBy: [...own.changedBy, ...pods.changedBy],
    unchecked: [...new Set([...own.unchecked, ...pods.unchecked])],
    exemptions: [...(own.exemptions ?? []), ...(pods.exemptions ?? [])],
    pod: pods.object && { before: pod, after: pods.object },
  };
}

function requestFor({
  kind,
  namespace,
  name,
  object,
  staticPodNode,
  groups = [],
}: Creation): AdmissionRequest {
  return {
    uid: '',
    operation: 'CREATE',
    kind,
    resource: { group: kind.group, resource: kind.resource ?? builtInKind(kind)?.resource ?? '' },
    subResource: '',
    namespace,
    name,
    userInfo: staticPodNode
      ? { username: `system:node:${staticPodNode}`, groups: ['system:nodes'], extra: {} }
      : { username: '', groups, extra: {} },
    dryRun: true,
    object,
    oldObject: undefined,
  };
}

function podOf({ object, name }: AdmissionRequest, { group, specPath }: WorkloadKind): Fields | undefined {
  const path = [...specPath.slice(0, -1), 'metadata'];
  try {
    const metadata: Record<string, unknown> = { generateName: `${name}-`, ...fieldsAt(object, path) };
    // The API server adds these to a Job's template, and a sidecar's selector may ask for them.
    if (group === 'batch') {
      const labels = fieldsAt(object, [...path, 'labels']);
      metadata.labels = { 'job-name': name, 'batch.kubernetes.io/job-name': name, ...labels };
    }
    const spec = fieldsAt(object, specPath);
    return spec && { apiVersion: 'v1', kind: 'Pod', metadata, spec };
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}

/**
 * Finds a field of the changed Pod in the written one: with a sidecar in front, `spec.initContainers[1]` was written as
 * `spec.initContainers[0]`. A field that was not written at all gives `spec`.
 */
function fieldAsWritten(
  field: FieldPath | undefined,
  changed: unknown,
  written: unknown,
): FieldPath | undefined {
  const [spec, list, index, ...rest] = field ?? [];
  if (!changed || spec !== 'spec' || list === undefined || typeof index !== 'number') return field;
  const [before, after] = [written, changed].map((pod) => valueAt(pod, [spec, list]));
  if (!Array.isArray(after) || before === after) return field;
  const items: unknown[] = Array.isArray(before) ? before : [];
  const nameOf = (item: unknown): unknown => isFields(item) && item.name;
  // Sidecars are added at the start or at the end of a list.
  const at = [index, index - after.length + items.length].find(
    (guess) => guess in items && nameOf(items[guess]) === nameOf(after[index]),
  );
  return at === undefined ? [spec] : [spec, list, at, ...rest];
}
