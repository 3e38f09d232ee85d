/** Finds the earlier policy that `--against` names: a policy file, or else a Git revision. */
import { statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { Option } from 'commander';
import { readText } from '../../app/files/text.ts';
import { POLICY_FILE } from '../../app/kubernetes/names.ts';
import { InputError, quote } from '../../app/messages/errors.ts';
import { checkValidity } from '../../app/policy/expressions.ts';
import { parsePolicy } from '../../app/policy/policy.ts';
import type { Context } from '../../app/rules/rule.ts';
import { readClusterPolicy } from '../../infra/cluster-config.ts';
import { clustersIn } from '../../infra/clusters.ts';
import { filesOnDisk, readRequired, withChanges, type ForkFiles } from '../../infra/fork-files.ts';
import { filesAtCommit } from '../checkout/git.ts';
import { askGit } from '../checkout/programs.ts';
import { chosenRegistry, singleOption } from '../options.ts';
import type { Target } from '../target.ts';

export interface AgainstOptions {
  readonly against?: string;
  readonly policy?: string;
  readonly online?: boolean;
}

export function againstOption(): Option {
  return singleOption(
    '--against <ref>',
    'show only what differs from the policy of a Git revision or a file',
  );
}

/** A cluster that the fork did not have then had no policy. */
export async function earlierPolicy(
  { policy: present, fork }: Target,
  { against, policy: file = POLICY_FILE, online }: AgainstOptions,
): Promise<Pick<Context, 'policy' | 'registry'> | undefined> {
  if (against === undefined) return undefined;
  const name = fork ? POLICY_FILE : basename(file);
  const policy = readEarlier(against, fork?.root ?? dirname(file), name, (files) => {
    if (!fork) return parsePolicy(readRequired(files, name), name, present.ownNamespace);
    if (clustersIn(files).includes(fork.cluster)) return readClusterPolicy(files, fork.cluster).policy;
    return parsePolicy('{}', name, present.ownNamespace);
  });
  // Its fields are not checked, because the change may be the one that corrects a misspelt field.
  await checkValidity({ policy, placeOf: () => `the earlier policy, from ${quote(against)}` });
  // Trust roots are read from the working tree.
  return { policy, registry: await chosenRegistry({ ...policy, folder: present.folder }, online) };
}

/** Gives `read` the files of `root` as they were at a revision, or with a policy file in the place of `name`. */
export function readEarlier<Found>(
  against: string,
  root: string,
  name: string,
  read: (files: ForkFiles) => Found,
): Found {
  const isFile = statSync(against, { throwIfNoEntry: false })?.isDirectory() === false;
  const files = isFile
    ? withChanges(filesOnDisk(root), { [name]: readText(against) })
    : filesAtCommit(root, commitOf(against, root));
  try {
    return read(files);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(`The earlier policy, from ${quote(against)}, does not load:\n${error.message}`, {
      cause: error,
    });
  }
}

function commitOf(revision: string, root: string): string {
  const commit = askGit(root, 'rev-parse', '--verify', '--quiet', '--end-of-options', `${revision}^{commit}`);
  if (commit) return commit.trim();
  throw new InputError(
    `--against ${quote(revision)} is neither a file nor a revision in the policy's Git repository. In a shallow clone, fetch it first.`,
  );
}
