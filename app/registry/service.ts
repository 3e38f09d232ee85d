/** The webhook's registry client. Its credentials are the policy's pull secrets, mounted as files. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Image } from '../images/reference.ts';
import { namespaceWith, type Labels } from '../policy/namespaces.ts';
import { DOCKER_CONFIG, LEGACY_DOCKER_CONFIG } from '../policy/pull-secrets.ts';
import { PULL_SECRET_DIRECTORY } from '../policy/registries.ts';
import type { ImageRegistry } from '../rules/image-registry.ts';
import type { Services } from '../rules/rule.ts';
import type { Runtime } from '../runtime.ts';
import { readJson } from '../values/json.ts';
import { createClient } from './client.ts';
import { auths, dockerConfig, loginsIn, type Login, type Logins } from './docker-config.ts';
import { lookUpRecorder } from './metrics.ts';
import { loadVerifiers } from './signature-setup.ts';

/** For one namespace. Each holds memory, and few more could be served before the API server gives up. */
const MAX_WAITING = 500;
const LABELS_TIMEOUT_MS = 3000;

export async function start(runtime: Runtime, labelsOf?: Services['labelsOf']): Promise<ImageRegistry> {
  return createClient(runtime.policy.images!, {
    logins: mountedLogins(runtime, process.env.PULL_SECRET_DIRECTORY ?? PULL_SECRET_DIRECTORY, labelsOf),
    verifiers: await loadVerifiers(runtime.policy, runtime.readFile),
    isCommand: false,
    maxWaiting: MAX_WAITING,
    ...lookUpRecorder(runtime),
  });
}

/** The files are read at each look-up, so a rotated secret counts as soon as the kubelet has mounted it. */
export function mountedLogins(
  { policy, log }: Pick<Runtime, 'policy' | 'log'>,
  directory: string,
  labelsOf?: Services['labelsOf'],
): Logins {
  /** It is a promise only while a label that matters has to be read from the API server. */
  function secretsFor(image: Image, namespace: string): string[] | Promise<string[]> {
    const entries = policy.pullSecrets.filter(({ registries }) => registries.match(image));
    const usable = (labels?: Labels): string[] =>
      entries
        .filter(
          ({ namespaces }) =>
            !namespaces ||
            namespaces.names.includes(policy.ownNamespace) ||
            namespaces.has(namespaceWith(namespace, labels)),
        )
        .map(({ name }) => name);
    const byLabel = entries.some(({ namespaces }) => namespaces?.labels.length);
    const labels = byLabel ? labelsOf?.(namespace, Date.now() + LABELS_TIMEOUT_MS) : undefined;
    return labels instanceof Promise ? labels.then(usable) : usable(labels);
  }

  function read(secret: string, image: Image): Login[] {
    const [current, legacy] = [DOCKER_CONFIG, LEGACY_DOCKER_CONFIG].map(({ key }) => {
      const file = join(directory, secret, key);
      return existsSync(file) ? readFileSync(file, 'utf8').trim() : '';
    }) as [string, string];
    const entries = readJson(dockerConfig, current)?.auths ?? readJson(auths, legacy);
    const logins = entries && loginsIn(entries, image, `the pull secret ${secret}`);
    if (logins?.length) return logins;
    const fault = entries
      ? 'has no entry for the registry'
      : current || legacy
        ? 'is not a Docker config'
        : 'is not mounted';
    log.warn({ secret, registry: image.host }, `a pull secret ${fault}`);
    return [];
  }

  return {
    scopeOf(image, namespace) {
      const secrets = secretsFor(image, namespace);
      if (!(secrets instanceof Promise)) return secrets.join();
      // Until its labels are known, a namespace shares no answers. `find` reports a failure to read them.
      secrets.catch(() => {});
      return `namespace/${namespace}`;
    },
    find: async (image, namespace) =>
      (await secretsFor(image, namespace)).flatMap((secret) => read(secret, image)),
  };
}
