/** The registry client of `check --online` and `audit --online`. It uses the logins of `docker login`. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { readText } from '../files/text.ts';
import { DOCKER_HUB } from '../images/reference.ts';
import { InputError } from '../messages/errors.ts';
import type { Policy } from '../policy/policy.ts';
import { needsRegistry } from '../policy/trust.ts';
import type { ImageRegistry } from '../rules/image-registry.ts';
import { readJson } from '../values/json.ts';
import { createClient } from './client.ts';
import { dockerConfig, hasEntry, loginsIn, matchingKeys, type Login, type Logins } from './docker-config.ts';
import { loadVerifiers } from './signature-setup.ts';

/** A keychain may wait for its owner to unlock it. */
const HELPER_TIMEOUT_MS = 60_000;
const helperReply = z.object({ Username: z.string(), Secret: z.string().min(1) });

/** Returns undefined if the policy needs no registry. This client ignores the deadline that a rule passes it. */
export async function onlineRegistry(policy: Policy): Promise<ImageRegistry | undefined> {
  const { images } = policy;
  if (!images || !needsRegistry(images)) return undefined;
  const file = join(process.env.DOCKER_CONFIG || join(homedir(), '.docker'), 'config.json');
  return createClient(images, {
    logins: dockerLogins(file),
    verifiers: await loadVerifiers(policy),
    isCommand: true,
    maxWaiting: Infinity,
  });
}

function dockerLogins(file: string): Logins {
  const config = readJson(dockerConfig, (existsSync(file) && readText(file).trim()) || '{}');
  if (!config)
    throw new InputError(`${file} is not a Docker config. Repair it, or point DOCKER_CONFIG elsewhere.`);
  const [entries, helpers] = [config.auths ?? {}, config.credHelpers ?? {}];
  const listsHost = (host: string): boolean => hasEntry(entries, host);
  const asked = new Map<string, Promise<Login | undefined>>();
  return {
    scopeOf: () => '',
    async find(image) {
      const [key] = matchingKeys(Object.keys(helpers), image);
      const helper = key === undefined ? config.credsStore : helpers[key];
      if (helper && !asked.has(image.host)) asked.set(image.host, askHelper(helper, image.host, listsHost));
      const login = await asked.get(image.host);
      return login ? [login] : loginsIn(entries, image, file);
    },
  };
}

/** Resolves to undefined if the helper is not installed, fails, or has no login for the host. */
function askHelper(helper: string, host: string, listsHost: Login['listsHost']): Promise<Login | undefined> {
  const source = `docker-credential-${helper}`;
  return new Promise((resolve) => {
    const child = execFile(source, ['get'], { timeout: HELPER_TIMEOUT_MS }, (error, output) => {
      const reply = error ? undefined : readJson(helperReply, output);
      if (!reply) return resolve(undefined);
      const { Username: username, Secret: password } = reply;
      resolve({
        source,
        listsHost,
        ...(username === '<token>' ? { identityToken: password } : { username, password }),
      });
    });
    child.stdin?.on('error', () => {}).end(host === DOCKER_HUB ? `https://index.${DOCKER_HUB}/v1/` : host);
  });
}
