/** Looks for plaintext secrets in every file that `git add --all` would take. It never quotes one. */
import { existsSync, lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { readText } from '../../app/files/text.ts';
import { PLACEHOLDER } from '../checkout/placeholders.ts';
import { askGit } from '../checkout/programs.ts';
import { error, warning, type Finding } from './finding.ts';

/** Far above a list of Secrets, which hold 1 MiB each. */
const MAX_BYTES = 32 * 2 ** 20;
const NOT_IN_GIT = ['.git', 'node_modules', 'dist'];
/** Code and docs may hold example Secrets, so they are searched only for private keys. */
const NOT_A_MANIFEST = /\.([cm]?[jt]s|md)$/;

const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(\s|\\[rn]){1,80}[\w+/=]{40}/;
const SECRET_KIND = /\bkind["']?\s{0,20}:\s{0,20}["']?Secret(List)?\b/;
const SECRET_VALUES = /\b(data|stringData)["']?\s{0,20}:/;

/** The Vault plugin reads its settings from a Secret, for which synth writes a template. These hold nothing secret. */
const PLUGIN_SETTINGS = ['AVP_TYPE', 'AVP_AUTH_TYPE', 'AVP_K8S_ROLE', 'VAULT_ADDR'];

export function plaintextFindings(root: string): Finding[] {
  return filesOf(root).flatMap((path) => {
    const file = join(root, path);
    if (!existsSync(file) || !lstatSync(file).isFile()) return [];
    if (lstatSync(file).size > MAX_BYTES)
      return [warning(`${path}: is over 32 MiB, and was not searched for secrets.`)];
    const text = readText(file);
    const found = PRIVATE_KEY.test(text) ? 'a private key' : !NOT_A_MANIFEST.test(path) && secretIn(text);
    const remedy = 'Move it out of the checkout, and use `seal`. If it was ever pushed, replace the value.';
    return found ? [error(`${path}: holds ${found} in plaintext. ${remedy}`)] : [];
  });
}

function filesOf(root: string): string[] {
  const listed = askGit(root, 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  return listed ? [...new Set(listed.split('\0').filter(Boolean))].sort() : walk(root, '');
}

function walk(root: string, folder: string): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true })
    .filter(({ name }) => !NOT_IN_GIT.includes(name))
    .flatMap((entry) =>
      entry.isDirectory() ? walk(root, `${folder}${entry.name}/`) : [folder + entry.name],
    );
}

function secretIn(text: string): string | undefined {
  if (!/Secret|auths/.test(text)) return undefined;
  let values: Set<unknown>;
  try {
    values = new Set(loadAll(text, { json: true }));
  } catch {
    return SECRET_KIND.test(text) && SECRET_VALUES.test(text) ? 'a Secret' : undefined;
  }
  // Children join the set while we iterate over it, so each node is visited once, whatever aliases it has.
  for (const value of values) {
    if (!(value instanceof Object)) continue;
    const { kind, items, auths } = value as Record<string, unknown>;
    if (kind === 'Secret' && hasPlainValues(value)) return 'a Secret';
    if (kind === 'SecretList' && valuesOf(items).some(hasPlainValues)) return 'a Secret';
    if (valuesOf(auths).some(isLogin)) return 'a registry login';
    for (const child of valuesOf(value)) values.add(child);
  }
  return undefined;
}

function hasPlainValues(secret: unknown): boolean {
  const { data, stringData } = (secret ?? {}) as Record<string, unknown>;
  const texts = Object.entries(stringData ?? {}).filter(([key]) => !PLUGIN_SETTINGS.includes(key));
  return [...valuesOf(data), ...texts.map(([, value]): unknown => value)].some(
    (value) => value != null && value !== '' && !(typeof value === 'string' && PLACEHOLDER.test(value)),
  );
}

function isLogin(entry: unknown): boolean {
  const { auth, password } = (entry ?? {}) as Record<string, unknown>;
  return Boolean(auth || password);
}

function valuesOf(value: unknown): unknown[] {
  return value instanceof Object ? Object.values(value) : [];
}
