import { Option, type Command } from 'commander';
import { VersionApi } from '@kubernetes/client-node/dist/gen/index.js';
import { hasCode, type Cluster } from '../app/cluster/api/client.ts';
import { NAME } from '../app/kubernetes/names.ts';
import { InputError, Refusal } from '../app/messages/errors.ts';
import { printable, printableJson } from '../app/messages/printable.ts';
import pkg from '../package.json' with { type: 'json' };
import { nameOf, unreachable } from './audit/reading.ts';
import { findFork } from './checkout/checkout.ts';
import { checkAccess } from './doctor/access.ts';
import { admissionPolicyDrift } from './doctor/admission-policies.ts';
import { checkBundle, checkExpiry } from './doctor/certificates.ts';
import { readCommitted, type Committed } from './doctor/committed.ts';
import { checkDenial } from './doctor/denial.ts';
import { checkDrift } from './doctor/drift.ts';
import { handshakeWithReplicas } from './doctor/handshakes.ts';
import { readLive, type Live } from './doctor/live.ts';
import { checkMutatingPolicies } from './doctor/mutating-policies.ts';
import { checkPods } from './doctor/pods.ts';
import { unchecked, type Result, type Status } from './doctor/result.ts';
import { checkRules } from './doctor/rules.ts';
import { checkVersions } from './doctor/versions.ts';
import { clusterOption, contextOption, parseNamespace } from './options.ts';
import { terminalColors } from './report/text.ts';
import { connectTo } from './target.ts';

const colors = terminalColors();
const STATUS_COLORS: Readonly<Record<Status, (text: string) => string>> = {
  ok: colors.green,
  skipped: colors.dim,
  warning: colors.yellow,
  unknown: colors.yellow,
  failed: colors.red,
};

interface Options {
  readonly cluster?: string;
  readonly context?: string;
  readonly namespace?: string;
  readonly probeNamespace?: string;
  readonly output: 'text' | 'json';
}

interface NamedResult extends Result {
  readonly check: string;
}

export function define(command: Command): void {
  command
    .description(
      'Check the live installation, and list who can get around it. It changes nothing. In a checkout of ' +
        'your fork, it also compares the cluster with the last commit.',
    )
    .addOption(clusterOption())
    .addOption(contextOption())
    .option(
      '-n, --namespace <name>',
      'where it is installed (default: where the API server calls)',
      parseNamespace,
    )
    .option(
      '--probe-namespace <name>',
      'where to dry-run an untrusted pod (default: one that enforces)',
      parseNamespace,
    )
    .addOption(new Option('-o, --output <format>', 'the format').choices(['text', 'json']).default('text'))
    .addHelpText('after', '\nExit codes: 0 healthy, 1 a check failed, 2 a check could not be made.')
    .action(doctor);
}

async function doctor({ context, namespace, probeNamespace, output, ...options }: Options): Promise<void> {
  const fork = findFork(options.cluster);
  const cluster = await connectTo({ fork }, context);
  const committed = fork && readCommitted(fork.root, fork.cluster);
  const live = await findInstallation(cluster, committed, namespace);
  const handshakes = await handshakeWithReplicas(live);
  const checks: Record<string, () => Result[] | Promise<Result[]>> = {
    async versions() {
      const { gitVersion } = await cluster.api(VersionApi).getCode();
      return checkVersions({ kubernetes: gitVersion, own: pkg.version }, live, handshakes);
    },
    mutation: () => checkMutatingPolicies(live, committed),
    rules: () => checkRules(live),
    pods: () => checkPods(live),
    bundle: () => checkBundle(live, handshakes),
    expiry: () => checkExpiry(live, handshakes, Date.now()),
    async git() {
      const policies = committed ? await admissionPolicyDrift(live, committed) : [];
      const others = checkDrift(live, committed).filter(
        ({ status }) => status !== 'ok' || policies.length === 0,
      );
      return [...others, ...policies];
    },
    denial: () => checkDenial(live, probeNamespace),
    access: () => checkAccess(live),
  };

  const results: NamedResult[] = [];
  if (output === 'text') console.log(`${nameOf(cluster)}, namespace ${live.namespace}\n`);
  for (const [check, run] of Object.entries(checks)) {
    const found = await Promise.resolve()
      .then(run)
      .catch((error) => [unchecked(error)]);
    results.push(...found.map((result) => ({ check, ...result })));
    if (output === 'text') for (const result of found) console.log(format(check, result));
  }
  if (output === 'json') console.log(printableJson({ namespace: live.namespace, results }));
  const has = (status: Status): boolean => results.some((result) => result.status === status);
  process.exitCode = has('failed') ? 1 : has('unknown') ? 2 : 0;
}

async function findInstallation(cluster: Cluster, committed?: Committed, namespace?: string): Promise<Live> {
  const live = await readLive(cluster, committed, namespace).catch((error) => {
    throw hasCode(error, 403)
      ? new InputError(`${error.message}. Run it as someone who may read the installation.`)
      : unreachable(cluster, error);
  });
  if (live.configurations.length > 0 || live.deployment) return live;
  throw new Refusal(
    `${nameOf(cluster)} has no webhook configuration ${NAME}, and no Deployment in ${live.namespace}. ` +
      'Install it as docs/install.md says, or choose another --context.',
  );
}

function format(check: string, { status, message, details = [], remedy }: Result): string {
  const head = `${STATUS_COLORS[status](status.padEnd(8))} ${check.padEnd(9)} `;
  const lines = [
    ...message.split('\n'),
    ...details.map((line) => `- ${line}`),
    ...(remedy ? [`Remedy: ${remedy}`] : []),
  ];
  return head + lines.map(printable).join(`\n${' '.repeat(19)}`);
}
