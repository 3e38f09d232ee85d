/** Keeps a command for one of the fork's clusters from running against another of them. */
import type { V1Namespace } from '@kubernetes/client-node';
import { InputError, Refusal, quote } from '../../app/messages/errors.ts';
import { readClusterNamespace } from '../../infra/cluster-config.ts';
import { clustersIn } from '../../infra/clusters.ts';
import type { ForkFiles } from '../../infra/fork-files.ts';
import { DEFAULT_CLUSTER, layoutOf } from '../../infra/layout.ts';
import { CLUSTER_LABEL, LABELS } from '../../infra/metadata.ts';

/** `init` may be run with no route to the cluster, and should not wait long for it. */
export const INIT_TIMEOUT_MS = 5000;

type Metadata = V1Namespace['metadata'];

/** A cluster that cannot be reached or recognised passes: it may be new, and the command reports its own failures. */
export async function refuseOtherCluster(
  files: ForkFiles,
  meant: string,
  context: string | undefined,
): Promise<void> {
  const clusters = clustersIn(files);
  if (clusters.every((cluster) => cluster === meant)) return;
  const namespaces = new Set(clusters.map((cluster) => readClusterNamespace(files, cluster)));
  const [system, ...own] = await readNamespaces(context, ['kube-system', ...namespaces]);

  const installed = own
    .flatMap((metadata) => clusterInstalledIn(metadata) ?? [])
    .filter((name) => clusters.includes(name));
  const recorded = clusters.filter(
    (name) => system && files.read(layoutOf(name).clusterUid)?.trim() === system.uid,
  );
  // What is installed counts for more than what `init` recorded.
  const found = installed.length > 0 ? installed : recorded;
  if (found.length === 0 || found.includes(meant)) return;

  const other = found[0]!;
  const subject =
    context === undefined ? "The kubeconfig's current context" : `The context ${quote(context)}`;
  const record = installed.length > 0 ? '' : ` If it is not ${other}, delete ${layoutOf(other).clusterUid}.`;
  throw new Refusal(
    `${subject} points at the cluster ${other}, and this command is for ${meant}. Choose another with --context.${record}`,
  );
}

/** The UID of kube-system, which lasts as long as the cluster does. */
export async function readClusterUid(context: string | undefined): Promise<string | undefined> {
  const [system] = await readNamespaces(context, ['kube-system']);
  return system?.uid;
}

function clusterInstalledIn(namespace: Metadata): string | undefined {
  const labels = namespace?.labels ?? {};
  const isOurs = Object.entries(LABELS).every(([key, value]) => labels[key] === value);
  return isOurs ? (labels[CLUSTER_LABEL] ?? DEFAULT_CLUSTER) : undefined;
}

/** One that cannot be read is `undefined`. */
async function readNamespaces(context: string | undefined, names: readonly string[]): Promise<Metadata[]> {
  const { CoreV1Api, connect } = await import('../../app/cluster/api/client.ts');
  try {
    const api = connect(context).api(CoreV1Api, { timeoutMs: INIT_TIMEOUT_MS });
    const read = (name: string): Promise<Metadata> =>
      api.readNamespace({ name }).then(
        ({ metadata }) => metadata,
        () => undefined,
      );
    return await Promise.all(names.map(read));
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}
