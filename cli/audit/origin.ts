import { hash } from 'node:crypto';
import type { Cluster } from '../../app/cluster/api/client.ts';
import { POLICY_FILE } from '../../app/kubernetes/names.ts';
import { readDocument } from '../../app/yaml/config-file.ts';
import { DEFAULT_CLUSTER } from '../../infra/layout.ts';
import type { Origin } from '../report/report.ts';
import type { Target } from '../target.ts';

/** The cluster has its name in the fork, or else in the kubeconfig. Comments and layout do not change the hash. */
export function originOf({ fork, policy, policyText }: Target, { config }: Cluster): Origin {
  const values = readDocument(policyText, POLICY_FILE).value;
  // A policy from WHITELIST_REGISTRIES has no text.
  const whitelist = policyText === '{}' ? policy.revision : undefined;
  return {
    cluster:
      fork && fork.cluster !== DEFAULT_CLUSTER ? fork.cluster : (config.getCurrentCluster()?.name ?? ''),
    policyHash: hash('sha256', JSON.stringify([values, whitelist])).slice(0, 12),
  };
}
