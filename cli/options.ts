/** Options that several commands share. */
import { existsSync } from 'node:fs';
import { InvalidArgumentError, Option } from 'commander';
import type * as z from 'zod';
import { readText } from '../app/files/text.ts';
import { NAME, POLICY_FILE } from '../app/kubernetes/names.ts';
import { InputError } from '../app/messages/errors.ts';
import { namespaceName } from '../app/policy/fields.ts';
import { parsePolicy, policyFromWhitelist, type Policy } from '../app/policy/policy.ts';
import type { ImageRegistry } from '../app/rules/image-registry.ts';

/** An option that is refused if it is given twice. Left to commander, the second would silently replace the first. */
export function singleOption(
  flags: string,
  description: string,
  parse: (text: string) => unknown = (text) => text,
): Option {
  let given = false;
  return new Option(flags, description).argParser((text) => {
    if (given) throw new InvalidArgumentError('The option may be given only once.');
    given = true;
    return parse(text);
  });
}

export function policyOption(): Option {
  return singleOption('--policy <file>', `the rules (default: ${POLICY_FILE})`);
}

export function clusterOption(): Option {
  return singleOption('--cluster <name>', "which of the fork's clusters, if it has several");
}

export function contextOption(): Option {
  return singleOption('--context <name>', 'the kubeconfig context to use (default: the current one)');
}

export function onlineOption(): Option {
  return new Option('--online', 'ask registries, to verify signatures and resolve digests');
}

export function strictOption(): Option {
  return new Option('--strict', 'also fail on findings in warn or audit mode, and on what was not checked');
}

/** The client loads only when it is asked for. */
export async function chosenRegistry(policy: Policy, online = false): Promise<ImageRegistry | undefined> {
  return online ? (await import('../app/registry/online.ts')).onlineRegistry(policy) : undefined;
}

/** Checks an argument as the same value would be checked in a file. */
export function parserFor(schema: z.ZodType<string>): (text: string) => string {
  return (text) => {
    const { data, error } = schema.safeParse(text);
    if (error) throw new InvalidArgumentError(`It ${error.issues[0]!.message}`);
    return data;
  };
}

export const parseNamespace = parserFor(namespaceName);

export function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Use 0 to 65535.');
  return Number(text);
}

/** `--policy`, else WHITELIST_REGISTRIES, else policy.yaml in this folder. */
export function chosenPolicy(
  file: string | undefined,
  ownNamespace = process.env.POD_NAMESPACE || NAME,
): Policy {
  const whitelist = process.env.WHITELIST_REGISTRIES;
  if (file === undefined && whitelist !== undefined) return policyFromWhitelist(whitelist, ownNamespace);
  if (file === undefined && !existsSync(POLICY_FILE)) {
    throw new InputError(`There is no ${POLICY_FILE} here. Give --policy FILE, or set WHITELIST_REGISTRIES.`);
  }
  return parsePolicy(readText(file ?? POLICY_FILE), file, ownNamespace);
}
