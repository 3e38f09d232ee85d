/** The fork that a command runs in, and changes to its files. */
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { InputError, messageOf } from '../../app/messages/errors.ts';
import { readClusterSettings } from '../../infra/cluster-config.ts';
import { chooseCluster, layoutIn } from '../../infra/clusters.ts';
import { filesOnDisk, type Changes, type ForkFiles } from '../../infra/fork-files.ts';
import { SETTINGS_FILE, type Layout } from '../../infra/layout.ts';
import type { Settings } from '../../infra/settings.ts';

/** A fork, and the cluster that a command is for. */
export interface ForkCluster {
  readonly root: string;
  readonly files: ForkFiles;
  readonly cluster: string;
}

/** The same, with that cluster's paths and settings. */
export interface Checkout {
  readonly root: string;
  readonly files: ForkFiles;
  readonly layout: Layout;
  readonly settings: Settings;
}

/** The checkout at or above the current folder. `command` is for the error message, and `given` is `--cluster`. */
export function openCheckout(command: string, given: string | undefined): Checkout {
  const root = requireRoot(command);
  const files = filesOnDisk(root);
  const cluster = chooseCluster(files, given);
  return { root, files, layout: layoutIn(files, cluster), settings: readClusterSettings(files, cluster) };
}

/** For a command that also works outside a checkout, unless `--cluster` is given. */
export function findFork(given: string | undefined): ForkCluster | undefined {
  const root = given === undefined ? findRoot() : requireRoot('--cluster');
  if (root === undefined) return undefined;
  const files = filesOnDisk(root);
  return { root, files, cluster: chooseCluster(files, given) };
}

export function requireRoot(command: string): string {
  const root = findRoot();
  if (root !== undefined) return root;
  throw new InputError(
    `${command} needs a checkout of your fork, and there is no ${SETTINGS_FILE} here or above. ` +
      'Clone the fork, run `npm ci` in it, and run this there.',
  );
}

export function findRoot(folder = process.cwd()): string | undefined {
  if (existsSync(join(folder, SETTINGS_FILE))) return folder;
  return dirname(folder) === folder ? undefined : findRoot(dirname(folder));
}

/** Makes all of the changes or none. */
export function writeChanges(root: string, changes: Changes): void {
  const before = new Map<string, Buffer | undefined>();
  try {
    for (const [path, content] of Object.entries(changes)) {
      const file = join(root, path);
      const old = existsSync(file) ? readFileSync(file) : undefined;
      replace(file, content);
      before.set(file, old);
    }
  } catch (error) {
    for (const [file, content] of before) replace(file, content);
    throw new InputError(`The checkout cannot be written, so nothing was changed: ${messageOf(error)}`);
  }
}

function replace(file: string, content: string | Buffer | undefined): void {
  if (content === undefined) return rmSync(file, { force: true });
  const temporary = join(dirname(file), `.temporary-${process.pid}`);
  mkdirSync(dirname(file), { recursive: true });
  try {
    writeFileSync(temporary, content);
    renameSync(temporary, file);
  } finally {
    rmSync(temporary, { force: true });
  }
}
