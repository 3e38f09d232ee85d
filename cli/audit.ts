import type { Command } from 'commander';
import { InputError } from '../app/messages/errors.ts';
import { printable } from '../app/messages/printable.ts';
import { checkExpressions } from '../app/policy/expressions.ts';
import { originOf } from './audit/origin.ts';
import { auditByOwner } from './audit/owners.ts';
import { namespacesOption } from './audit/reading.ts';
import { againstOption, earlierPolicy, type AgainstOptions } from './changes/earlier.ts';
import {
  chosenRegistry,
  clusterOption,
  contextOption,
  onlineOption,
  policyOption,
  strictOption,
} from './options.ts';
import { formatReport, outputOption, type Format } from './report/formats.ts';
import { errorsOf, exitCodeOf } from './report/report.ts';
import { chooseTarget, connectTo, type TargetOptions } from './target.ts';

const HELP = `
Examples:
  admission-registry audit --strict
  admission-registry audit --against main
  admission-registry audit -o policyreport | kubectl apply --server-side -f -

Exit codes: 0 nothing is denied, 1 something is, 2 some of the cluster was not read.`;

interface Options extends TargetOptions, AgainstOptions {
  readonly context?: string;
  readonly namespace?: string[];
  readonly output: Format | 'policyreport';
  readonly online?: boolean;
  readonly strict?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'Judge each running pod, each workload and whatever else a rule names, as if it were created now. It changes nothing.',
    )
    .addOption(policyOption())
    .addOption(clusterOption())
    .addOption(againstOption())
    .addOption(contextOption())
    .addOption(namespacesOption())
    .addOption(outputOption('policyreport'))
    .addOption(onlineOption())
    .addOption(strictOption())
    .addHelpText('after', HELP)
    .action(audit);
}

async function audit({ context, namespace, output, online, strict, ...options }: Options): Promise<void> {
  if (options.against !== undefined && output === 'policyreport') {
    throw new InputError('A PolicyReport must hold every result, so it cannot be made with --against.');
  }
  const target = chooseTarget(options);
  await checkExpressions(target);
  const { policy } = target;
  const registry = await chosenRegistry(policy, online);
  const against = await earlierPolicy(target, { ...options, online });
  const cluster = await connectTo(target, context);
  const report = {
    origin: originOf(target, cluster),
    ...(await auditByOwner(cluster, {
      policy,
      registry,
      against,
      namespaces: namespace,
    })),
    strict,
    against: options.against,
  };
  if (output === 'policyreport') {
    process.stdout.write((await import('./audit/policy-report.ts')).formatPolicyReports(report));
    for (const { message } of errorsOf(report)) console.error(printable(message));
  } else {
    process.stdout.write(await formatReport(report, output));
  }
  process.exitCode = exitCodeOf(report);
}
