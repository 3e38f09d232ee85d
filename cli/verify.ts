import { relative } from 'node:path';
import type { Command } from 'commander';
import { readIfThere } from '../app/files/text.ts';
import { POLICY_FILE } from '../app/kubernetes/names.ts';
import { InputError } from '../app/messages/errors.ts';
import { chooseCluster } from '../infra/clusters.ts';
import { filesOnDisk, type Changes } from '../infra/fork-files.ts';
import { runsPods } from '../infra/hosting.ts';
import { readInstallations, type Installation } from '../infra/installation.ts';
import { ARGOCD, CLUSTERS, MANIFESTS, SEALED, commandFor } from '../infra/layout.ts';
import { requireRoot } from './checkout/checkout.ts';
import { askGit } from './checkout/programs.ts';
import { synthesize } from './checkout/synth.ts';
import { singleOption } from './options.ts';
import { runPolicyTests } from './policy-tests/run.ts';
import { counted } from './report/report.ts';
import { certificateFindings } from './verify/certificates.ts';
import { sharedKeys, unusedFolders } from './verify/clusters.ts';
import { error, warning, type Finding } from './verify/finding.ts';
import { plaintextFindings } from './verify/plaintext.ts';
import { notInitialised, secretFindings } from './verify/secrets.ts';
import { trustRootFindings } from './verify/trust-roots.ts';

/** One synth mends them all, so a longer list would only hide the other findings. */
const STALE_FILES_LISTED = 5;

interface Options {
  readonly cluster?: string;
  readonly allowExample?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Check, offline, that the manifests are fresh, that sealed/ fits the settings and the policy, that the ' +
        'certificate is trusted and unexpired, that no secret is in plaintext, and that the policy tests pass. Exits with 1 on any error.',
    )
    .option('--allow-example', 'only warn that sealed/ is still the example')
    .addOption(
      singleOption(
        '--cluster <name>',
        "check only this cluster's keys, Secrets and policy tests (default: all)",
      ),
    )
    .action(verify);
}

async function verify({ cluster, allowExample }: Options): Promise<void> {
  const root = requireRoot('verify');
  const installations = readInstallations(filesOnDisk(root));
  if (cluster !== undefined) chooseCluster(filesOnDisk(root), cluster);
  const { files, notes } = synthesize(root);
  process.stderr.write(notes);
  const findings = [
    ...catchUnreadable(() => trustRootFindings(root, installations)),
    ...staleFiles(root, files),
    ...ignoredFiles(root),
    ...plaintextFindings(root),
    ...installations
      .filter(({ layout }) => cluster === undefined || layout.cluster === cluster)
      .flatMap((installation) => clusterFindings(root, installation, allowExample)),
    ...(installations.length > 1 ? catchUnreadable(() => sharedKeys(root, installations)) : []),
    ...unusedFolders(root, installations),
    ...(await policyTestFindings(root, cluster)),
  ];
  for (const { level, text } of findings) console.log(`${level}: ${text}`);

  const errors = findings.filter(({ level }) => level === 'error').length;
  console.log(errors > 0 ? `Not safe to push: ${counted(errors, 'error')}.` : 'Safe to push.');
  if (errors > 0) process.exitCode = 1;
}

function clusterFindings(root: string, installation: Installation, allowExample = false): Finding[] {
  const { layout, example } = installation;
  const needsInit = allowExample && layout.isDefault ? warning : error;
  return [
    ...(example
      ? [
          needsInit(
            `${notInitialised(layout)} The webhooks stay off until you run ${commandFor(layout, 'init')}.`,
          ),
        ]
      : []),
    ...catchUnreadable(() => secretFindings(root, installation)),
    ...(runsPods(installation) && !example
      ? catchUnreadable(() => certificateFindings(root, installation))
      : []),
    ...argoNotExempt(installation),
  ];
}

async function policyTestFindings(root: string, cluster: string | undefined): Promise<Finding[]> {
  const { failures, errors } = await runPolicyTests(relative('.', root), cluster);
  return [...failures, ...errors].map((text) => error(text));
}

function staleFiles(root: string, generated: Changes): Finding[] {
  const stale = Object.keys(generated).filter((path) => readIfThere(root, path) !== generated[path]);
  const subjects =
    stale.length > STALE_FILES_LISTED
      ? [`${stale[0]}: is stale, and so are ${stale.length - 1} more generated files`]
      : stale.map((path) => `${path}: is stale`);
  return subjects.map((subject) => error(`${subject}. Run \`npx cdk8s synth\`, and commit the result.`));
}

/** Finds files that must be pushed but that Git ignores. Many global .gitignore files list `*.pem`. */
function ignoredFiles(root: string): Finding[] {
  const listed = askGit(
    root,
    'ls-files',
    '-z',
    '--others',
    '--ignored',
    '--exclude-standard',
    CLUSTERS,
    SEALED,
    MANIFESTS,
    ARGOCD,
  );
  return (listed?.split('\0') ?? [])
    .filter((path) => /\.(yaml|next|pem)$/.test(path))
    .map((path) =>
      error(`${path}: is ignored by Git, so it would not be pushed. Add it with \`git add --force\`.`),
    );
}

function argoNotExempt({ policy: { argocdNamespace, exempt }, layout }: Installation): Finding[] {
  if (argocdNamespace === undefined || exempt.hasByName(argocdNamespace)) return [];
  const cause = 'so Argo CD may be unable to restart and sync a fix while the webhook is down';
  return [
    warning(
      `${layout.isDefault ? POLICY_FILE : layout.settingsFile}: exemptNamespaces lacks ${argocdNamespace}, ${cause}.`,
    ),
  ];
}

/** Reports an unreadable file as a finding, so that it does not hide the others. */
function catchUnreadable(check: () => Finding[]): Finding[] {
  try {
    return check();
  } catch (fault) {
    if (fault instanceof InputError) return [error(fault.message)];
    throw fault;
  }
}
