/** Reads the installation from the last commit. Argo CD never sees uncommitted edits, so neither does `doctor`. */
import { CORE_SCHEMA, loadAll } from 'js-yaml';
import { POLICY_FILE } from '../../app/kubernetes/names.ts';
import { InputError, messageOf } from '../../app/messages/errors.ts';
import { checkDocument } from '../../app/yaml/config-file.ts';
import { readClusterPolicy, settingsDocument } from '../../infra/cluster-config.ts';
import { layoutIn } from '../../infra/clusters.ts';
import type { Layout } from '../../infra/layout.ts';
import { settingsFields, type Settings } from '../../infra/settings.ts';
import { filesAtCommit } from '../checkout/git.ts';
import { askGit } from '../checkout/programs.ts';

const SETTINGS = settingsFields.pick({ mutatingPolicies: true }).strip();

export interface Manifest {
  readonly kind: string;
  readonly metadata: { readonly name: string };
  readonly [field: string]: unknown;
}

export interface Committed {
  readonly commit: string;
  readonly layout: Layout;
  readonly policyText: string;
  readonly manifests: readonly Manifest[];
  readonly namespace?: string;
  readonly settingsFile: string;
  readonly mutatingPolicies: Settings['mutatingPolicies'];
}

/** Returns nothing if the last commit lacks the cluster. */
export function readCommitted(root: string, cluster: string): Committed | undefined {
  const files = filesAtCommit(root, 'HEAD');
  const layout = layoutIn(files, cluster);
  const base = files.read(POLICY_FILE);
  if (base === undefined || files.read(layout.settingsFile) === undefined) return undefined;
  const manifests = files
    .list(layout.manifests)
    .filter((name) => name.endsWith('.yaml'))
    .map((name) => `${layout.manifests}/${name}`)
    .flatMap((file) => parse(files.read(file), file));
  return {
    commit: askGit(root, 'rev-parse', '--short', 'HEAD')!.trim(),
    layout,
    policyText: layout.isDefault ? base : readClusterPolicy(files, cluster).policyText,
    manifests,
    namespace: manifests.find(({ kind }) => kind === 'Namespace')?.metadata.name,
    settingsFile: layout.settingsFile,
    ...checkDocument(SETTINGS, settingsDocument(files, cluster)),
  };
}

function parse(source = '', file: string): Manifest[] {
  try {
    return loadAll(source, { schema: CORE_SCHEMA }).filter(Boolean) as Manifest[];
  } catch (error) {
    const cause = messageOf(error).split('\n')[0];
    throw new InputError(`${file}, as committed, is not valid YAML: ${cause}. Run \`npx cdk8s synth\`.`);
  }
}
