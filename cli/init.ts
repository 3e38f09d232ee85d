import { Option, type Command } from 'commander';
import { InputError, Refusal } from '../app/messages/errors.ts';
import { readClusterSettings } from '../infra/cluster-config.ts';
import { clusterName, clustersIn, defaultIsInitialised, layoutIn } from '../infra/clusters.ts';
import { filesOnDisk, readRequired, withChanges, type Changes, type ForkFiles } from '../infra/fork-files.ts';
import { runsPods } from '../infra/hosting.ts';
import { readInstallation, type Installation } from '../infra/installation.ts';
import { DEFAULT_CLUSTER, SETTINGS_FILE, commandFor, layoutOf, type Layout } from '../infra/layout.ts';
import { isExamplePair } from '../infra/sealed.ts';
import { SECRET_SOURCES, settingsFields } from '../infra/settings.ts';
import { ENFORCE_FLAG, auditBeforeInit } from './audit/before-init.ts';
import type { StoreOptions } from './checkout/backend.ts';
import { requireRoot, type Checkout } from './checkout/checkout.ts';
import { readClusterUid, refuseOtherCluster } from './checkout/kubeconfig.ts';
import { chooseMutatingPolicies } from './checkout/mutating-policies.ts';
import { NEXT_DAYS, SERVED_DAYS, formatBundle, issuePair } from './checkout/pairs.ts';
import { addStoreOptions, openStore } from './checkout/secrets.ts';
import { NEW_CLUSTER_FILE, withClusterSettings, withSettings } from './checkout/settings-file.ts';
import { applyAndSynthesize } from './checkout/synth.ts';
import { parserFor, singleOption } from './options.ts';

/** The options that become settings of the whole fork. */
const FORK_FLAGS = { repoUrl: '--repo-url', image: '--image' } as const;
/** The options that become settings of this cluster. */
const CLUSTER_FLAGS = {
  revision: '--revision',
  namespace: '--namespace',
  secretSource: '--secret-source',
  destination: '--destination',
} as const;
type Key = keyof typeof FORK_FLAGS | keyof typeof CLUSTER_FLAGS;

/** Argo CD refuses a path that does not exist, and Git keeps no empty folder. */
const SEALED_README = "This cluster's keys and Secrets. See [the folder above](../README.md).\n";

interface Options extends StoreOptions, Partial<Record<Key, string>> {
  readonly cluster?: string;
  readonly enforce?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Make this fork deployable to a cluster: write the settings, seal a serving certificate and its ' +
        'successor into sealed/, and synthesize. Other settings are taken from infra/settings.yaml.',
    )
    .option('--repo-url <url>', 'this fork, as Argo CD reaches it; required the first time')
    .option('--image <image>', "the controller's image; required the first time")
    .option('--revision <name>', 'the branch or tag that Argo CD follows (default: HEAD)')
    .option('--namespace <name>', "the controller's own namespace (default: admission-registry)")
    .addOption(
      new Option('--secret-source <source>', 'where secrets are kept (default: the first)').choices(
        SECRET_SOURCES,
      ),
    )
    .addOption(
      singleOption('--cluster <name>', 'add a named cluster, described by clusters/NAME.yaml', (text) =>
        text === DEFAULT_CLUSTER ? text : parserFor(clusterName)(text),
      ),
    )
    .option(
      '--destination <name>',
      "the cluster's name in an Argo CD hub (default: Argo CD runs in the cluster)",
    )
    .option(ENFORCE_FLAG, 'keep an enforcing policy even if it would deny what runs in the cluster now');
  addStoreOptions(command).action(init);
}

async function init(options: Options): Promise<void> {
  const root = requireRoot('init');
  const before = filesOnDisk(root);
  const layout = layoutIn(before, options.cluster ?? DEFAULT_CLUSTER);
  refuseSecondRun(before, layout);
  if (options.cluster === undefined) refuseImplicitDefault(before);
  const others = clustersIn(before).filter(
    (cluster) => cluster !== layout.cluster && isInitialised(before, layoutOf(cluster)),
  );
  if (others.length === 0) requireForkFlags(options);

  const configuration = settingsChanges(before, layout, options);
  const configured = withChanges(before, configuration);
  for (const other of others) refuseMovingOther(before, configured, other);
  await refuseOtherCluster(configured, layout.cluster, options.context);
  const mutating = await chooseMutatingPolicies(configured, layout, options.context);
  const files = withChanges(configured, mutating.changes);
  const installation = readInstallation(files, layout.cluster);
  const [audit, uid] = await Promise.all([
    auditBeforeInit({ ...options, policy: installation.policy, layout }),
    readClusterUid(options.context),
  ]);
  console.log(`${[audit, mutating.note].filter(Boolean).join('\n')}\n`);

  const checkout = { root, files, layout, settings: installation.settings };
  applyAndSynthesize(root, {
    ...configuration,
    ...mutating.changes,
    ...(runsPods(installation) ? await firstPairs(checkout, options) : exampleRemoval(checkout)),
    ...(uid !== undefined && { [layout.clusterUid]: `${uid}\n` }),
    ...(!layout.isDefault && { [`${layout.sealed}/README.md`]: SEALED_README }),
  });
  console.log(nextSteps(installation).join('\n'));
  if (!layout.isDefault && others.includes(DEFAULT_CLUSTER) && usesPlugin(files, DEFAULT_CLUSTER)) {
    console.log(
      'The default cluster syncs only once its Argo CD has the plugins now in argocd/vault-plugin/.',
    );
  }
}

function isInitialised(files: ForkFiles, layout: Layout): boolean {
  return layout.isDefault ? defaultIsInitialised(files) : files.list(layout.sealed).length > 0;
}

function refuseSecondRun(files: ForkFiles, layout: Layout): void {
  const pair = files.read(layout.servedPair);
  if (pair === undefined || isExamplePair(pair)) return;
  throw new Refusal(
    `${layout.isDefault ? 'This fork' : `The cluster ${layout.cluster}`} is already initialised, and a second init ` +
      'would replace the certificate that the API server trusts.\n' +
      `To change a setting, edit ${layout.settingsFile} and run \`npx cdk8s synth\`. For a new certificate, run ` +
      `${commandFor(layout, 'rotate')}; after rebuilding the cluster, add \`--fresh --cert FILE\`. ` +
      'To add another cluster, run `init --cluster NAME`.',
  );
}

/** In a fork of named clusters, a missing `--cluster` is most likely forgotten. */
function refuseImplicitDefault(files: ForkFiles): void {
  const named = clustersIn(files).filter((cluster) => cluster !== DEFAULT_CLUSTER);
  if (named.length === 0) return;
  throw new InputError(
    `This fork names its clusters: ${named.join(', ')}. Say which one to set up with --cluster NAME. ` +
      `For one that runs the base policy and has no file in clusters/, give --cluster ${DEFAULT_CLUSTER}.`,
  );
}

function requireForkFlags(options: Options): void {
  const missing = Object.entries(FORK_FLAGS).filter(([key]) => options[key as Key] === undefined);
  if (missing.length > 0)
    throw new InputError(`The first init needs ${missing.map(([, flag]) => flag).join(' and ')}.`);
}

function settingsChanges(files: ForkFiles, { isDefault, settingsFile }: Layout, options: Options): Changes {
  const [forFork, forCluster] = [givenSettings(FORK_FLAGS, options), givenSettings(CLUSTER_FLAGS, options)];
  const base = readRequired(files, SETTINGS_FILE);
  if (isDefault) return { [SETTINGS_FILE]: withSettings(base, { ...forFork, ...forCluster }) };
  return {
    [SETTINGS_FILE]: withSettings(base, forFork),
    [settingsFile]: withClusterSettings(
      files.read(settingsFile) ?? NEW_CLUSTER_FILE,
      forCluster,
      settingsFile,
    ),
  };
}

function givenSettings(flags: Partial<Record<Key, string>>, options: Options): Record<string, string> {
  const given = (Object.keys(flags) as Key[]).filter((key) => options[key] !== undefined);
  return Object.fromEntries(
    given.map((key) => {
      const result = settingsFields.shape[key].safeParse(options[key]);
      if (!result.success) throw new InputError(`${flags[key]} ${result.error.issues[0]!.message}`);
      return [key, result.data!];
    }),
  );
}

/** The default cluster's settings are also the base, which a cluster that is already deployed may inherit. */
function refuseMovingOther(before: ForkFiles, after: ForkFiles, cluster: string): void {
  const [old, changed] = [readClusterSettings(before, cluster), readClusterSettings(after, cluster)];
  for (const [key, flag] of Object.entries(CLUSTER_FLAGS) as [Key, string][]) {
    if (old[key] === changed[key]) continue;
    throw new Refusal(
      `${flag} would also change the cluster ${cluster}, which takes ${key} from ${SETTINGS_FILE}. ` +
        `First add \`${key}: ${old[key]}\` to the settings in ${layoutOf(cluster).settingsFile}.`,
    );
  }
}

async function firstPairs(checkout: Checkout, options: Options): Promise<Changes> {
  const { layout, settings } = checkout;
  const store = await openStore(checkout, options);
  const served = await issuePair(store, settings.namespace, SERVED_DAYS);
  const next = await issuePair(store, settings.namespace, NEXT_DAYS);
  return {
    ...store.filesToKeep,
    [layout.servedPair]: served.text,
    [layout.nextPair]: next.text,
    [layout.caBundle]: formatBundle([served.ca, next.ca]),
  };
}

/** A function needs no serving certificate, because its host has one. */
function exampleRemoval({ files, layout }: Checkout): Changes {
  const { servedPair, nextPair, caBundle, sealingCertificate } = layout;
  const paths = isExamplePair(files.read(servedPair))
    ? [servedPair, nextPair, caBundle, sealingCertificate]
    : [];
  return Object.fromEntries(paths.map((path) => [path, undefined]));
}

function nextSteps({ layout, settings }: Installation): string[] {
  const message = `Install admission-registry${layout.isDefault ? '' : ` in ${layout.cluster}`}`;
  const where =
    settings.destination !== undefined ? 'the Argo CD hub' : !layout.isDefault && `${layout.cluster} itself`;
  return [
    `Wrote ${layout.settingsFile}, ${layout.sealed}/, ${layout.manifests}/ and ${layout.argocd}/. Next:`,
    `  git add --all && git commit --message "${message}" && git push`,
    ...(settings.secretSource === 'sealed-secrets' ? [] : ['  # Set up the plugin: see docs/vault.md.']),
    `  kubectl apply --filename ${layout.argocd}/root.yaml${where ? `   # in ${where}` : ''}`,
  ];
}

function usesPlugin(files: ForkFiles, cluster: string): boolean {
  return readClusterSettings(files, cluster).secretSource !== 'sealed-secrets';
}
