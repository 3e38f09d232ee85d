/** Everything that one cluster's manifests are made from. */
import * as evaluator from '../app/evaluator/program.ts';
import { readTrustRoots } from '../app/files/trust-roots.ts';
import { POLICY_FILE } from '../app/kubernetes/names.ts';
import { InputError } from '../app/messages/errors.ts';
import { checkValidityWith } from '../app/policy/expressions.ts';
import { parsePolicy } from '../app/policy/policy.ts';
import { trustRootsOf } from '../app/policy/signatures.ts';
import { describeProblem } from '../app/yaml/config-file.ts';
import {
  IN_CLUSTER,
  localArgocdNamespace,
  placesIn,
  readClusterPolicy,
  readClusterSettings,
  settingsDocument,
  type ClusterPolicy,
} from './cluster-config.ts';
import { clustersIn, layoutIn } from './clusters.ts';
import type { ForkFiles } from './fork-files.ts';
import { DEFAULT_LAYOUT, type Layout } from './layout.ts';
import { isExamplePair } from './sealed.ts';
import { parseSettings, type Settings } from './settings.ts';

export interface Installation extends ClusterPolicy {
  readonly layout: Layout;
  readonly settings: Settings;
  /** The text of each Sigstore trust root that the policy needs, by its path. */
  readonly trustRoots?: Readonly<Record<string, string>>;
  /** The value of each webhook's `caBundle`. */
  readonly caBundle?: string;
  /** The CAs of keys that leaked, in PEM. */
  readonly distrusted?: string;
  /** Whether `init` has yet to run: sealed/ is the example that the repository ships, or a named cluster has none. */
  readonly example?: boolean;
}

/** Every cluster of the fork. */
export function readInstallations(files: ForkFiles): Installation[] {
  const installations = clustersIn(files).map((cluster) => readInstallation(files, cluster));
  refuseShared(files, installations, ['destination'], ({ destination }) =>
    destination === IN_CLUSTER ? undefined : destination,
  );
  refuseShared(files, installations, ['function', 'url'], (settings) => settings.function?.url);
  return installations;
}

export function readInstallation(files: ForkFiles, cluster: string): Installation {
  const layout = layoutIn(files, cluster);
  const bundle = files.read(layout.caBundle);
  const settings = readClusterSettings(files, cluster);
  const clusterPolicy = checked(readClusterPolicy(files, cluster));
  return {
    layout,
    settings,
    ...clusterPolicy,
    trustRoots: readTrustRoots(trustRootsOf(clusterPolicy.policy.images?.signatures), files.read),
    caBundle: bundle && Buffer.from(bundle).toString('base64'),
    distrusted: files.read(layout.distrusted),
    example: layout.isDefault
      ? isExamplePair(files.read(layout.servedPair))
      : files.list(layout.sealed).length === 0,
  };
}

/** The default cluster, with no certificates. */
export function parseInstallation(policyText: string, settingsText: string): Installation {
  const settings = parseSettings(settingsText);
  const policy = {
    ...parsePolicy(policyText, POLICY_FILE, settings.namespace),
    argocdNamespace: localArgocdNamespace(settings),
  };
  const placeOf = placesIn(policyText, POLICY_FILE);
  return { layout: DEFAULT_LAYOUT, settings, ...checked({ policy, policyText, placeOf }) };
}

function checked(clusterPolicy: ClusterPolicy): ClusterPolicy {
  checkValidityWith(evaluator, clusterPolicy);
  return clusterPolicy;
}

/** Two Applications with one destination would undo each other's work, and a function serves one policy. */
function refuseShared(
  files: ForkFiles,
  installations: readonly Installation[],
  path: readonly string[],
  valueOf: (settings: Settings) => string | undefined,
): void {
  const owners = new Map<string, string>();
  for (const { layout, settings } of installations) {
    const value = valueOf(settings);
    if (value === undefined) continue;
    if (owners.has(value)) {
      const message = `is ${value} for both ${owners.get(value)} and ${layout.cluster}. Give each cluster its own.`;
      throw new InputError(describeProblem(settingsDocument(files, layout.cluster), { path, message }));
    }
    owners.set(value, layout.cluster);
  }
}
