/** Which clusters a fork has, and which one a command means. */
import * as z from 'zod';
import { InputError, quote } from '../app/messages/errors.ts';
import { printable } from '../app/messages/printable.ts';
import { isFields } from '../app/values/fields.ts';
import { readDocument } from '../app/yaml/config-file.ts';
import type { ForkFiles } from './fork-files.ts';
import { CLUSTERS, DEFAULT_CLUSTER, DEFAULT_LAYOUT, SETTINGS_FILE, layoutOf, type Layout } from './layout.ts';
import { EXAMPLE_ANNOTATION } from './sealed.ts';

/** argocd/vault-plugin/ is not a cluster's folder. */
const RESERVED_NAMES = [DEFAULT_CLUSTER, 'vault-plugin'];

/** The name is part of its Applications' names, which Argo CD keeps to 63 characters. */
export const clusterName = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,37}[a-z0-9])?$/, 'must be up to 39 lower-case letters, digits and "-".')
  .refine((name) => !RESERVED_NAMES.includes(name), `cannot be ${RESERVED_NAMES.join(' or ')}.`);

/** The default cluster comes first. Beside named ones, it counts only once `init` has run for it. */
export function clustersIn(files: ForkFiles): string[] {
  const named = files
    .list(CLUSTERS)
    .filter((file) => /^[^.].*\.ya?ml$/i.test(file))
    .map(nameOfClusterFile)
    .sort();
  return named.length === 0 || defaultIsInitialised(files) ? [DEFAULT_CLUSTER, ...named] : named;
}

/** `given` is the value of `--cluster`, which may be left out only where there is no choice. */
export function chooseCluster(files: ForkFiles, given: string | undefined): string {
  const clusters = clustersIn(files);
  if (given === undefined ? clusters.length === 1 : clusters.includes(given)) return given ?? clusters[0]!;
  const list = clusters.join(', ');
  throw new InputError(
    given === undefined
      ? `This fork has several clusters. Choose one with --cluster: ${list}.`
      : `This fork has no cluster ${quote(given)}. It has: ${list}. To add one, run \`init --cluster NAME\`.`,
  );
}

/** As `layoutOf`, for a layout that messages use: beside other clusters, commands must name the default one too. */
export function layoutIn(files: ForkFiles, cluster: string): Layout {
  const hasNamed = clustersIn(files).some((name) => name !== DEFAULT_CLUSTER);
  return { ...layoutOf(cluster), isNamedInCommands: hasNamed || cluster !== DEFAULT_CLUSTER };
}

export function defaultIsInitialised(files: ForkFiles): boolean {
  const { servedPair, nextPair, caBundle } = DEFAULT_LAYOUT;
  const keys = [servedPair, nextPair, caBundle].flatMap((path) => files.read(path) ?? []);
  if (keys.length > 0) return !keys.some((text) => text.includes(EXAMPLE_ANNOTATION));
  // For a function, `init` removes the example and seals no certificate.
  const { value } = readDocument(files.read(SETTINGS_FILE) ?? '', SETTINGS_FILE);
  return isFields(value) && 'function' in value;
}

function nameOfClusterFile(file: string): string {
  if (!file.endsWith('.yaml'))
    throw new InputError(`${CLUSTERS}/${printable(file)}: must end in .yaml. Rename it.`);
  const { data, error } = clusterName.safeParse(file.slice(0, -'.yaml'.length));
  if (error)
    throw new InputError(`${CLUSTERS}/${printable(file)}: a cluster's name ${error.issues[0]!.message}`);
  return data;
}
