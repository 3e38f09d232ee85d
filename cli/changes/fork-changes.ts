/** `check --against REF` with no manifests: compares the configuration itself. */
import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { trustRootPath } from '../../app/files/trust-roots.ts';
import { POLICY_FILE } from '../../app/kubernetes/names.ts';
import { checkExpressions } from '../../app/policy/expressions.ts';
import { parsePolicy, type Policy } from '../../app/policy/policy.ts';
import { trustRootsOf } from '../../app/policy/signatures.ts';
import {
  placesIn,
  readClusterPolicy,
  settingsDocument,
  type ClusterPolicy,
} from '../../infra/cluster-config.ts';
import { chooseCluster, clustersIn } from '../../infra/clusters.ts';
import { filesOnDisk, readRequired, type ForkFiles } from '../../infra/fork-files.ts';
import { DEFAULT_CLUSTER, SETTINGS_FILE } from '../../infra/layout.ts';
import type { TargetOptions } from '../target.ts';
import { readEarlier } from './earlier.ts';
import { summarize, type Configuration } from './summary.ts';

type Clusters = ReadonlyMap<string, Configuration & ClusterPolicy>;

/** Covers every cluster, unless `--cluster` names one. */
export async function describeChanges(
  against: string,
  { policy: file = POLICY_FILE, cluster }: TargetOptions,
): Promise<string> {
  const [root, name] = [dirname(file), basename(file)];
  const present = filesOnDisk(root);
  const isFork = name === POLICY_FILE && existsSync(join(root, SETTINGS_FILE));
  if (cluster !== undefined) chooseCluster(present, cluster);
  const read = (files: ForkFiles): Clusters => (isFork ? ofFork(files, cluster) : ofFile(files, name));
  const after = read(present);
  for (const one of after.values()) await checkExpressions(one);
  return summarize(readEarlier(against, root, name, read), after);
}

function ofFork(files: ForkFiles, only: string | undefined): Clusters {
  const clusters = clustersIn(files).filter((cluster) => cluster === (only ?? cluster));
  return new Map(
    clusters.map((cluster) => {
      const merged = readClusterPolicy(files, cluster);
      const settings = settingsDocument(files, cluster).value;
      return [cluster, { ...merged, settings, trustRoots: trustRootHashes(files, merged.policy) }];
    }),
  );
}

function trustRootHashes(files: ForkFiles, { images }: Policy): Record<string, string> {
  const paths = trustRootsOf(images?.signatures).map(trustRootPath);
  return Object.fromEntries(
    paths.map((path) => [path, `sha256 ${hash('sha256', files.read(path) ?? '').slice(0, 12)}`]),
  );
}

function ofFile(files: ForkFiles, name: string): Clusters {
  const policyText = readRequired(files, name);
  const policy = parsePolicy(policyText, name);
  return new Map([[DEFAULT_CLUSTER, { policy, policyText, placeOf: placesIn(policyText, name) }]]);
}
