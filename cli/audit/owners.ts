/** Runs the audit, and gathers its verdicts by owner: a thousand replicas with the same finding are one line. */
import type { Cluster } from '../../app/cluster/api/client.ts';
import { auditCluster, type AuditOptions, type Audited } from '../../app/cluster/audit/audit.ts';
import type { Reference } from '../../app/cluster/audit/scan.ts';
import { MAX_IMAGE_LENGTH } from '../../app/images/reference.ts';
import { POD, TEMPLATE_KINDS } from '../../app/kubernetes/workloads.ts';
import type { Exception } from '../../app/policy/exceptions.ts';
import type { RuledFinding, Verdict } from '../../app/rules/engine.ts';
import { compareResults, isWorthReporting, mutationDiffers } from '../report/comparison.ts';
import { counted, kindOf, type Report, type Result } from '../report/report.ts';
import { lacksLabels, onlineHint, splitErrors } from '../report/undecided.ts';
import { describeUnread, readWithProgress } from './reading.ts';
import { missingNamespaces, unusedExceptions } from './unused.ts';

export interface OwnerResult extends Result {
  readonly uid: string;
}

export interface AuditReport extends Report {
  readonly results: readonly OwnerResult[];
  /** Those that RBAC hid, wholly or in part. */
  readonly unreadNamespaces: ReadonlySet<string>;
}

interface Group {
  readonly owner: Reference;
  readonly namespace: string;
  readonly findings: RuledFinding[];
  readonly unchecked: string[];
  pods: number;
  podsWithFindings: number;
}

export async function auditByOwner(cluster: Cluster, options: AuditOptions): Promise<AuditReport> {
  const groups = new Map<string, Group>();
  const earlierGroups = new Map<string, Group>();
  const mutatedDifferently = new Set<string>();
  const missingKinds: string[] = [];
  const onMissingKind = (name: string): void => void missingKinds.push(name);
  const usedExceptions = new Set<Exception>();
  let checked = 0;
  const unread = await readWithProgress(cluster, options.namespaces, (scan) =>
    auditCluster(cluster, { ...options, ...scan, onMissingKind }, (running, verdict, earlier) => {
      checked++;
      for (const { exception } of verdict.exemptions ?? []) if (exception) usedExceptions.add(exception);
      addTo(groupOf(running, groups), running, verdict);
      if (!earlier) return;
      addTo(groupOf(running, earlierGroups), running, earlier);
      if (mutationDiffers(earlier, verdict)) mutatedDifferently.add(keyOf(running));
    }),
  );
  // A part of the cluster does not show what the policy needs for the rest.
  const isWhole = !options.namespaces && unread.size === 0 && ![...groups.values()].some(lacksLabels);
  const unused = isWhole
    ? [
        ...(await missingNamespaces(cluster, options.policy)),
        ...unusedExceptions(options.policy, usedExceptions),
      ]
    : [];
  const exempt =
    options.namespaces?.filter((name) => options.policy.exempt.hasByName(name)) ??
    options.policy.exempt.texts;
  const results = [...groups.keys()].sort().flatMap((key) => {
    const [result, earlier] = [resultOf(groups.get(key)!), earlierGroups.get(key)];
    if (!earlier) return result;
    const compared = compareResults(resultOf(earlier), result, mutatedDifferently.has(key));
    return isWorthReporting(compared) ? compared : [];
  });
  return {
    command: 'audit',
    checked,
    results,
    errors: describeUnread(unread).map((message) => ({ message })),
    notes: [
      ...(results.some(lacksLabels)
        ? ["To read a namespace's labels, audit needs the right to get it."]
        : []),
      ...onlineHint(results, options),
      ...missingKinds.map(
        (name) => `A rule names ${name}, which this cluster does not have. Is it spelt right?`,
      ),
      ...unused,
      ...(exempt.length > 0 ? [`Exempt, and so not judged: ${exempt.join(', ')}.`] : []),
    ],
    unreadNamespaces: new Set(unread.keys()),
  };
}

function keyOf({ namespace, owner }: Audited): string {
  return `${namespace}/${kindOf(owner)}/${owner.name}`;
}

function groupOf(running: Audited, groups: Map<string, Group>): Group {
  const { namespace, owner } = running;
  const key = keyOf(running);
  if (!groups.has(key))
    groups.set(key, { owner, namespace, findings: [], unchecked: [], pods: 0, podsWithFindings: 0 });
  return groups.get(key)!;
}

function addTo(group: Group, { kind, object, owner }: Audited, { findings, unchecked }: Verdict): void {
  const isOwner = object.metadata.uid === owner.uid;
  if (kind === POD && !isOwner) {
    group.pods++;
    if (findings.length > 0) group.podsWithFindings++;
  }
  for (const finding of findings) {
    // The owner's template may have given the same message already, with "in its Pods, " in front.
    if (group.findings.some(({ message }) => message.endsWith(finding.message))) continue;
    group.findings.push({
      ...finding,
      // A pod's field path does not exist in its owner.
      field: isOwner ? finding.field : undefined,
      // A tenant can store an image of a megabyte. The message shows its start.
      image: finding.image && finding.image.length > MAX_IMAGE_LENGTH ? undefined : finding.image,
    });
  }
  group.unchecked.push(...new Set(unchecked.filter((what) => !group.unchecked.includes(what))));
}

function resultOf({ owner, namespace, findings, unchecked, pods, podsWithFindings }: Group): OwnerResult {
  const share = findings.length > 0 && podsWithFindings < pods ? `${podsWithFindings} of ` : '';
  const hasTemplate = TEMPLATE_KINDS.some(({ kind }) => kind === kindOf(owner));
  const detail = pods === 0 && !hasTemplate ? undefined : share + counted(pods, 'pod');
  return { ...owner, namespace, detail, ...splitErrors(findings, namespace), unchecked };
}
