/** Where things are kept in a checkout, from its root. */
import { TLS_SECRET } from '../app/kubernetes/names.ts';

export const SETTINGS_FILE = 'infra/settings.yaml';
export const CLUSTERS = 'clusters';
export const MANIFESTS = 'infra/manifests';
export const ARGOCD = 'argocd';
export const SEALED = 'sealed';

/** The cluster that policy.yaml and infra/settings.yaml describe by themselves. */
export const DEFAULT_CLUSTER = 'default';

/** One cluster's files. A named cluster has a folder inside each of the default cluster's. */
export interface Layout {
  readonly cluster: string;
  readonly isDefault: boolean;
  /** Whether a suggested command names it. See `layoutIn`. */
  readonly isNamedInCommands: boolean;
  /** The file in which to set something for this cluster. */
  readonly settingsFile: string;
  readonly manifests: string;
  readonly argocd: string;
  readonly sealed: string;
  readonly sealingCertificate: string;
  /** The UID of the cluster's kube-system namespace, by which commands recognise it. */
  readonly clusterUid: string;
  /** The CAs that the API server trusts. */
  readonly caBundle: string;
  /** The CAs that `rotate --leaked` has dropped. */
  readonly distrusted: string;
  /** The certificate and key that the pods serve. */
  readonly servedPair: string;
  /** Their successors. Argo CD ignores this file's extension, so the key reaches no cluster before it is served. */
  readonly nextPair: string;
}

export function layoutOf(cluster: string): Layout {
  const isDefault = cluster === DEFAULT_CLUSTER;
  const within = (folder: string): string => (isDefault ? folder : `${folder}/${cluster}`);
  const sealed = within(SEALED);
  const servedPair = secretFile({ sealed }, TLS_SECRET);
  return {
    cluster,
    isDefault,
    isNamedInCommands: !isDefault,
    settingsFile: isDefault ? SETTINGS_FILE : `${CLUSTERS}/${cluster}.yaml`,
    manifests: within(MANIFESTS),
    argocd: within(ARGOCD),
    sealed,
    sealingCertificate: `${sealed}/sealing-cert.pem`,
    clusterUid: `${sealed}/cluster-uid.txt`,
    caBundle: `${sealed}/ca-bundle.pem`,
    distrusted: `${sealed}/distrusted.pem`,
    servedPair,
    nextPair: `${servedPair}.next`,
  };
}

export const DEFAULT_LAYOUT = layoutOf(DEFAULT_CLUSTER);

export function secretFile({ sealed }: Pick<Layout, 'sealed'>, name: string): string {
  return `${sealed}/${name}.yaml`;
}

/** A command to suggest in a message, as in `` `rotate --cluster prod` ``. */
export function commandFor({ cluster, isNamedInCommands }: Layout, command: string): string {
  return `\`${command}${isNamedInCommands ? ` --cluster ${cluster}` : ''}\``;
}
