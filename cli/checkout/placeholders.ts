/**
 * Keeps values in Vault or in a Kubernetes Secret, and gives argocd-vault-plugin placeholders for them. A value is
 * never overwritten: each placeholder names one version, so a change is a commit and a revert finds the old value.
 */
import { isUtf8 } from 'node:buffer';
import { InputError, messageOf } from '../../app/messages/errors.ts';
import { mapValues } from '../../app/values/map-values.ts';
import { LABELS } from '../../infra/metadata.ts';
import type { Backend, Manifest, SecretObject } from './backend.ts';
import { runProgram } from './programs.ts';

export const PLACEHOLDER = /^<path:([^#<>\s]+)#[^#<>\s]+(#\d+)?( ?\| ?base64encode)?>$/;

/** Lets the Sealed Secrets controller take the Secret over, if the fork later switches to it. */
const ADOPTABLE = { 'sealedsecrets.bitnami.com/managed': 'true' };

export function vault(folder: string): Backend {
  return (secret, { name }) => {
    const path = `${folder}/${name}`;
    // Vault holds JSON, so bytes that are not text go in already encoded.
    const data = mapValues(secret.data, (value) => value.toString(isUtf8(value) ? 'utf8' : 'base64'));
    const failure = (cause: string): string =>
      `vault could not write ${path}: ${cause}\nCheck VAULT_ADDR, \`vault login\` and the vaultPath setting.`;
    const answer = runProgram(
      'vault',
      ['write', '-format=json', path, '-'],
      JSON.stringify({ data }),
      failure,
    );
    const version = (JSON.parse(answer || '{}') as { data?: { version?: number } }).data?.version;
    if (version === undefined) throw new InputError(`${path} is not in a KV version 2 engine of Vault.`);
    const placeholder = (value: Buffer, key: string): string =>
      `<path:${path}#${key}#${version}${isUtf8(value) ? ' | base64encode' : ''}>`;
    return Promise.resolve(withPlaceholders(secret, placeholder));
  };
}

export function kubernetesSecret(namespace: string, context: string | undefined): Backend {
  return async (secret, { name }): Promise<Manifest> => {
    const { CoreV1Api, connect, hasCode } = await import('../../app/cluster/api/client.ts');
    const body = {
      metadata: { generateName: `${name}-`, labels: LABELS },
      immutable: true,
      data: mapValues(secret.data, (value) => value.toString('base64')),
    };
    const { metadata } = await connect(context)
      .api(CoreV1Api)
      .createNamespacedSecret({ namespace, body })
      .catch((error: unknown) => {
        const remedy = hasCode(error, 404) ? ` Run \`kubectl create namespace ${namespace}\`.` : '';
        throw new InputError(`${name} cannot be stored in ${namespace}: ${messageOf(error)}.${remedy}`);
      });
    const path = `${namespace}:${metadata!.name}`;
    return withPlaceholders(secret, (_, key) => `<path:${path}#${key} | base64encode>`);
  };
}

function withPlaceholders(
  secret: SecretObject,
  placeholder: (value: Buffer, key: string) => string,
): Manifest {
  const metadata = { ...secret.metadata, annotations: { ...secret.metadata.annotations, ...ADOPTABLE } };
  return { ...secret, metadata, data: mapValues(secret.data, placeholder) };
}
