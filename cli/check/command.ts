/** What the `check` command shares with the package that the pipeline publishes for application teams. */
import type { Command } from 'commander';
import type { Labels } from '../../app/policy/namespaces.ts';
import type { Policy } from '../../app/policy/policy.ts';
import { chosenRegistry, onlineOption, parseNamespace, singleOption, strictOption } from '../options.ts';
import { formatReport, outputOption, type Format } from '../report/formats.ts';
import { exitCodeOf } from '../report/report.ts';
import { checkFiles, type CheckOptions } from './check-files.ts';
import { parseLabels } from './namespace-labels.ts';

export const PATHS_HELP = 'YAML or JSON files, folders, or - for standard input';
export const EXIT_CODES_HELP =
  'Exit codes: 0 nothing is denied, 1 something is, 2 some input got no verdict or no object was found.';

export interface CommonOptions {
  readonly namespace: string;
  readonly namespaceLabels?: Labels;
  readonly output: Format;
  readonly diff?: boolean;
  readonly strict?: boolean;
  readonly online?: boolean;
  readonly skipNonManifests?: boolean;
  readonly against?: string;
}

export function addCommonOptions(command: Command): Command {
  return command
    .addOption(
      singleOption('-n, --namespace <name>', 'for objects that name none', parseNamespace).default('default'),
    )
    .option(
      '--namespace-labels <k=v,...>',
      'for namespaces that the input has no Namespace object for',
      parseLabels,
    )
    .addOption(outputOption())
    .option('--diff', 'show what the webhook would change in each object and its Pods')
    .addOption(strictOption())
    .addOption(onlineOption())
    .option('--skip-non-manifests', 'skip named files that are not manifests, even if that is all of them');
}

/** Prints the report, and sets the exit code. */
export async function runCheck(
  paths: readonly string[],
  { output, strict, online, against, ...options }: CommonOptions,
  policy: Policy,
  earlier?: CheckOptions['against'],
): Promise<void> {
  const registry = await chosenRegistry(policy, online);
  const found = await checkFiles(paths, { ...options, policy, registry, against: earlier, now: Date.now() });
  const report = { ...found, strict, against };
  process.stdout.write(await formatReport(report, output));
  process.exitCode = exitCodeOf(report);
}
