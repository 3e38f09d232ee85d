/** Reads the installation's objects from the cluster. */
import type { V1Deployment, V1Pod, V1ValidatingWebhook } from '@kubernetes/client-node';
import { AppsV1Api } from '@kubernetes/client-node/dist/gen/index.js';
import { CoreV1Api, ifFound, type Cluster } from '../../app/cluster/api/client.ts';
import { listAll } from '../../app/cluster/api/pages.ts';
import { NAME, POLICY_FILE } from '../../app/kubernetes/names.ts';
import { parsePolicy, type Policy } from '../../app/policy/policy.ts';
import { DEFAULT_LAYOUT, type Layout } from '../../infra/layout.ts';
import { LABELS } from '../../infra/metadata.ts';
import type { Committed } from './committed.ts';

export const CONFIGURATION_KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];

/** The query that selects our objects. */
export const OUR_LABELS = `labelSelector=${encodeURIComponent(
  Object.entries(LABELS)
    .map((pair) => pair.join('='))
    .join(),
)}`;

export interface Configuration {
  readonly kind: string;
  readonly webhooks?: readonly V1ValidatingWebhook[];
}

export interface Live {
  readonly cluster: Cluster;
  /** Its files in the fork. Outside a checkout, those of the default cluster. */
  readonly layout: Layout;
  readonly namespace: string;
  readonly configurations: readonly Configuration[];
  readonly webhooks: readonly V1ValidatingWebhook[];
  /** Where the API server calls, when that is not our Service. It has no path, which may be a secret. */
  readonly origin?: string;
  readonly deployment?: V1Deployment;
  /** Without those that are terminating or have failed. */
  readonly pods: readonly V1Pod[];
  /** What the Deployment mounts. */
  readonly policyText?: string;
  /** The mounted policy or, if there is none, the committed one. */
  readonly policy?: Policy;
  /** The `rules` of the last commit, since the mounted policy has none. */
  readonly rules: Policy['rules'];
}

export async function readLive(
  cluster: Cluster,
  committed?: Committed,
  chosenNamespace?: string,
): Promise<Live> {
  const found = await Promise.all(
    CONFIGURATION_KINDS.map((kind) =>
      ifFound(
        cluster.read<Configuration>(`/apis/admissionregistration.k8s.io/v1/${kind.toLowerCase()}s/${NAME}`),
      ),
    ),
  );
  const configurations = found.flatMap((configuration) => configuration ?? []);
  const webhooks = configurations.flatMap(({ webhooks }) => webhooks ?? []);
  const { service, url } = webhooks[0]?.clientConfig ?? {};
  const namespace = chosenNamespace ?? service?.namespace ?? committed?.namespace ?? NAME;

  const [deployment, pods] = await Promise.all([
    ifFound(cluster.api(AppsV1Api).readNamespacedDeployment({ name: NAME, namespace })),
    listAll<V1Pod>(cluster, `/api/v1/namespaces/${namespace}/pods?${OUR_LABELS}`),
  ]);
  const map = deployment?.spec?.template.spec?.volumes?.find(({ name }) => name === 'policy')?.configMap
    ?.name;
  const mounted = map
    ? await ifFound(cluster.api(CoreV1Api).readNamespacedConfigMap({ name: map, namespace }))
    : undefined;
  const policyText = mounted?.data?.[POLICY_FILE];
  return {
    cluster,
    layout: committed?.layout ?? DEFAULT_LAYOUT,
    namespace,
    configurations,
    webhooks,
    origin: url && new URL(url).origin,
    deployment,
    pods: pods.filter(({ metadata, status }) => !metadata?.deletionTimestamp && status?.phase !== 'Failed'),
    policyText,
    policy: tryParsePolicy(policyText ?? committed?.policyText, namespace),
    rules: tryParsePolicy(committed?.policyText, namespace)?.rules ?? [],
  };
}

export function isReady({ status }: V1Pod): boolean {
  return status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}

/** A policy for another version may not load here. The checks that need it say so, and the rest go on. */
function tryParsePolicy(text: string | undefined, namespace: string): Policy | undefined {
  try {
    return text === undefined ? undefined : parsePolicy(text, POLICY_FILE, namespace);
  } catch {
    return undefined;
  }
}
