/** The kinds that hold a pod, and where. The rules, the gate and the audit share this list. */
import { groupBy } from '../values/group-by.ts';

export interface WorkloadKind {
  readonly kind: string;
  readonly group: string;
  readonly resource: string;
  /** The path to the pod's spec. */
  readonly specPath: readonly string[];
}

const TEMPLATE = ['spec', 'template', 'spec'];

export const POD: WorkloadKind = { kind: 'Pod', group: '', resource: 'pods', specPath: ['spec'] };

export const TEMPLATE_KINDS: readonly WorkloadKind[] = [
  { kind: 'Deployment', group: 'apps', resource: 'deployments', specPath: TEMPLATE },
  { kind: 'ReplicaSet', group: 'apps', resource: 'replicasets', specPath: TEMPLATE },
  { kind: 'StatefulSet', group: 'apps', resource: 'statefulsets', specPath: TEMPLATE },
  { kind: 'DaemonSet', group: 'apps', resource: 'daemonsets', specPath: TEMPLATE },
  { kind: 'Job', group: 'batch', resource: 'jobs', specPath: TEMPLATE },
  { kind: 'CronJob', group: 'batch', resource: 'cronjobs', specPath: ['spec', 'jobTemplate', ...TEMPLATE] },
  { kind: 'ReplicationController', group: '', resource: 'replicationcontrollers', specPath: TEMPLATE },
];

export const WORKLOAD_KINDS: readonly WorkloadKind[] = [POD, ...TEMPLATE_KINDS];

export const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'] as const;
/** The lists that a new Pod can have, in the order in which their containers start. */
export const STARTUP_LISTS = ['initContainers', 'containers'] as const;

export function apiVersionOf({ group }: WorkloadKind): string {
  return group ? `${group}/v1` : 'v1';
}

/** As RBAC and a webhook's rules list them. */
export function resourcesByGroup(
  kinds: readonly Pick<WorkloadKind, 'group' | 'resource'>[],
): [group: string, resources: string[]][] {
  const groups = groupBy(kinds, ({ group }) => group);
  return [...groups].map(([group, members]) => [group, members.map(({ resource }) => resource)]);
}

export function workloadKind({ group, kind }: { group: string; kind: string }): WorkloadKind | undefined {
  return WORKLOAD_KINDS.find((known) => known.kind === kind && known.group === group);
}

/** The kind that owns a workload's Pods. A Deployment has ReplicaSets make them, and a CronJob has Jobs. */
export function podOwnerOf(workload: WorkloadKind): { apiVersion: string; kind: string } {
  const kind = { Deployment: 'ReplicaSet', CronJob: 'Job' }[workload.kind] ?? workload.kind;
  return { apiVersion: apiVersionOf(workload), kind };
}
