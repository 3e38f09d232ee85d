import type { Command } from 'commander';
import { InputError } from '../app/messages/errors.ts';
import { checkExpressions } from '../app/policy/expressions.ts';
import { againstOption, earlierPolicy } from './changes/earlier.ts';
import {
  EXIT_CODES_HELP,
  PATHS_HELP,
  addCommonOptions,
  runCheck,
  type CommonOptions,
} from './check/command.ts';
import { clusterOption, policyOption } from './options.ts';
import { chooseTarget, type TargetOptions } from './target.ts';

const HELP = `
Examples:
  admission-registry check deploy/
  helm template shop ./chart | admission-registry check --namespace shop -
  kustomize build overlays/prod | admission-registry check --diff -
  admission-registry check --against main deploy/
  admission-registry check --against main     # with no path: what changed for each cluster

${EXIT_CODES_HELP}`;

export function define(command: Command): void {
  command
    .description("Give the webhook's verdict on manifests, as if each object were created now.")
    .argument('[path...]', PATHS_HELP)
    .addOption(policyOption())
    .addOption(clusterOption())
    .addOption(againstOption());
  addCommonOptions(command).addHelpText('after', HELP).action(check);
}

async function check(paths: string[], options: CommonOptions & TargetOptions): Promise<void> {
  if (paths.length > 0) {
    const target = chooseTarget(options);
    await checkExpressions(target);
    return runCheck(paths, options, target.policy, await earlierPolicy(target, options));
  }
  // A list of paths that turned out empty must not pass for a check, so the summary takes none of a check's options.
  if (options.against === undefined || options.output !== 'text' || options.strict || options.diff) {
    throw new InputError(`Name what to check: ${PATHS_HELP}.`);
  }
  const { describeChanges } = await import('./changes/fork-changes.ts');
  process.stdout.write(await describeChanges(options.against, options));
}
