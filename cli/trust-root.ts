import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { readIfThere, readText } from '../app/files/text.ts';
import { trustRootPath } from '../app/files/trust-roots.ts';
import { POLICY_FILE } from '../app/kubernetes/names.ts';
import { InputError } from '../app/messages/errors.ts';
import { formatDay } from '../app/policy/dates.ts';
import { parsePolicy } from '../app/policy/policy.ts';
import { PUBLIC_TRUST_ROOT, trustRootName, trustRootsOf } from '../app/policy/signatures.ts';
import { readClusterPolicy } from '../infra/cluster-config.ts';
import { clustersIn } from '../infra/clusters.ts';
import { filesOnDisk, type Changes } from '../infra/fork-files.ts';
import { findRoot, writeChanges } from './checkout/checkout.ts';
import { applyAndSynthesize } from './checkout/synth.ts';
import { parserFor } from './options.ts';
import { downloadTrustRoot } from './trust-root/download.ts';
import {
  PUBLIC_MIRROR,
  daysSinceRefresh,
  mirrorUrl,
  readSource,
  sourcePath,
  tufRootPath,
} from './trust-root/source.ts';

/** A root that has not changed gets a new date only this often, so that a weekly run seldom makes a commit. */
const RECORD_EVERY_DAYS = 90;

interface Options {
  readonly mirror?: string;
  readonly root?: string;
}

export function define(command: Command): void {
  command
    .description(
      'Download the Sigstore trust roots that keyless signatures are verified against, check them through TUF, and ' +
        'write them to sigstore/ and into the manifests. Outside a fork, it writes to the current folder.',
    )
    .argument(
      '[name]',
      'a folder in sigstore/ (default: each that the policy uses)',
      parserFor(trustRootName),
    )
    .option(
      '--mirror <url>',
      "the Sigstore's TUF repository, remembered for later runs",
      parserFor(mirrorUrl),
    )
    .option('--root <file>', "that repository's root.json, from a source that you trust")
    .action(refreshAll);
}

async function refreshAll(name: string | undefined, options: Options): Promise<void> {
  if (name === undefined && (options.mirror ?? options.root) !== undefined) {
    throw new InputError(
      '--mirror and --root need the name of one root, as in `trust-root corp --mirror URL --root FILE`.',
    );
  }
  const fork = findRoot();
  const folder = fork ?? process.cwd();
  const names = name === undefined ? rootsInUse(fork) : [name];
  if (names.length === 0) return console.log('Nothing to refresh: the policy has no keyless signers.');

  const results = await Promise.all(names.map((one) => refresh(folder, one, options)));
  const changes = Object.fromEntries(results.flatMap((result) => Object.entries(result.changes)));
  if (Object.keys(changes).length > 0) (fork ? applyAndSynthesize : writeChanges)(folder, changes);
  for (const { summary } of results) console.log(summary);
}

function rootsInUse(fork: string | undefined): string[] {
  if (fork === undefined) return trustRootsOf(parsePolicy(readText(POLICY_FILE)).images?.signatures);
  const files = filesOnDisk(fork);
  return trustRootsOf(
    clustersIn(files).flatMap((cluster) => readClusterPolicy(files, cluster).policy.images?.signatures ?? []),
  );
}

async function refresh(
  folder: string,
  name: string,
  options: Options,
): Promise<{ changes: Changes; summary: string }> {
  const path = trustRootPath(name);
  const source = readSource(folder, name);
  const known = options.mirror ?? source?.mirror;
  if (known === undefined && existsSync(join(folder, path))) {
    return { changes: {}, summary: `${path} has no tuf.json beside it, so it is yours to keep up.` };
  }
  const mirror = known ?? (name === PUBLIC_TRUST_ROOT ? PUBLIC_MIRROR : undefined);
  const tufRoot =
    options.root === undefined ? readIfThere(folder, tufRootPath(name)) : readText(options.root);
  if (mirror === undefined || (tufRoot === undefined && mirror !== PUBLIC_MIRROR)) {
    throw new InputError(
      `The trust root "${name}" needs --mirror URL and --root FILE. Or copy it to ${path} yourself.`,
    );
  }

  const text = await downloadTrustRoot(mirror, tufRoot);
  const isSame = readIfThere(folder, path) === text;
  const hasOptions = (options.mirror ?? options.root) !== undefined;
  if (isSame && source && !hasOptions && daysSinceRefresh(source) < RECORD_EVERY_DAYS) {
    return { changes: {}, summary: `${path} is up to date.` };
  }
  const refreshed = formatDay(Date.now());
  return {
    changes: {
      [path]: text,
      [sourcePath(name)]: `${JSON.stringify({ mirror, refreshed }, null, 2)}\n`,
      ...(options.root !== undefined && { [tufRootPath(name)]: tufRoot }),
    },
    summary: `${path} ${isSame ? 'is up to date, and tuf.json records that' : 'has been written'}. Commit the changes.`,
  };
}
