/** Puts a Secret into sealed/, in the form that `secretSource` chooses. No value reaches the disk. */
import type { Command } from 'commander';
import { dump } from 'js-yaml';
import { InputError, quote } from '../../app/messages/errors.ts';
import { objectName } from '../../app/policy/fields.ts';
import { IN_CLUSTER } from '../../infra/cluster-config.ts';
import type { Changes } from '../../infra/fork-files.ts';
import { secretFile } from '../../infra/layout.ts';
import { metadataFor, type Metadata } from '../../infra/metadata.ts';
import { contextOption } from '../options.ts';
import type { Backend, SecretObject, StoreOptions } from './backend.ts';
import { writeChanges, type Checkout } from './checkout.ts';
import { refuseOtherCluster } from './kubeconfig.ts';
import { fetchSealingCertificate, kubeseal, localSealingCertificate } from './kubeseal.ts';
import { kubernetesSecret, vault } from './placeholders.ts';

/** The API server's limit on a Secret's values. */
const MAX_BYTES = 2 ** 20;
/** Leaves room for an extension in a file name of 255 bytes. */
const MAX_NAME = 240;

type Strings = Readonly<Record<string, string>>;

/** A Secret for the controller's namespace. Only `data` is encrypted: the rest is readable in Git. */
export interface PlainSecret {
  readonly name: string;
  readonly type?: string;
  readonly data: Readonly<Record<string, string | Buffer>>;
  readonly labels?: Strings;
  readonly annotations?: Strings;
}

export interface Store {
  /** The text of a Secret's file. `fileAnnotations` go on the object in that file. */
  readonly render: (secret: PlainSecret, fileAnnotations?: Strings) => Promise<string>;
  /** What to keep in sealed/, so that later commands need neither `--cert` nor the cluster. */
  readonly filesToKeep: Changes;
}

/** Adds the options of `StoreOptions`. */
export function addStoreOptions(command: Command): Command {
  return command
    .option(
      '--cert <file>',
      "the cluster's sealing certificate (default: the one kept in sealed/, else kubeseal asks)",
    )
    .addOption(contextOption())
    .option('--hub-context <name>', "for kubernetes-secret with a destination: the Argo CD hub's context");
}

/** Writes or replaces the Secret's file, and returns its path from the root. */
export async function storeSecret(
  checkout: Checkout,
  secret: PlainSecret,
  options: StoreOptions,
): Promise<string> {
  const path = secretFile(checkout.layout, secret.name);
  const store = await openStore(checkout, options);
  writeChanges(checkout.root, { [path]: await store.render(secret) });
  return path;
}

export async function openStore(checkout: Checkout, options: StoreOptions): Promise<Store> {
  const { backend, certificate } = await backendOf(checkout, options);
  return {
    filesToKeep: { [checkout.layout.sealingCertificate]: certificate },
    async render(plain, fileAnnotations) {
      const own = metadataFor('secrets', plain.name, checkout.settings.namespace);
      const manifest = await backend(secretObject(plain, own), own);
      const metadata = {
        ...own,
        labels: { ...manifest.metadata.labels, ...own.labels },
        annotations: { ...manifest.metadata.annotations, ...own.annotations, ...fileAnnotations },
      };
      return dump({ ...manifest, metadata }, { lineWidth: -1, noRefs: true, skipInvalid: true });
    },
  };
}

async function backendOf(
  checkout: Checkout,
  options: StoreOptions,
): Promise<{ backend: Backend; certificate?: string }> {
  const { secretSource, vaultPath, secretsNamespace, destination = IN_CLUSTER } = checkout.settings;
  const { cert, context, hubContext } = options;
  const checkedContext = async (): Promise<string | undefined> => {
    await refuseOtherCluster(checkout.files, checkout.layout.cluster, context);
    return context;
  };
  // A wrong --context is refused even if it goes unused, since --cluster may be the mistake.
  if (context !== undefined) await checkedContext();

  if (secretSource === 'sealed-secrets') {
    const certificate =
      localSealingCertificate(checkout, options) ?? fetchSealingCertificate(await checkedContext());
    return { backend: kubeseal(certificate), certificate };
  }
  if (cert !== undefined)
    throw new InputError(`--cert is for Sealed Secrets, and secretSource is ${secretSource}.`);
  if (secretSource === 'vault') return { backend: vault(vaultPath) };
  if (destination === IN_CLUSTER)
    return { backend: kubernetesSecret(secretsNamespace, await checkedContext()) };
  if (hubContext !== undefined) return { backend: kubernetesSecret(secretsNamespace, hubContext) };
  throw new InputError(
    'The plugin reads its values in the cluster that Argo CD runs in. Name that context with --hub-context.',
  );
}

function secretObject(plain: PlainSecret, { namespace }: Metadata): SecretObject {
  const { name, type = 'Opaque', labels, annotations } = plain;
  if (objectName.safeParse(name).data !== name || name.length > MAX_NAME) {
    throw new InputError(
      `${quote(name)} cannot name a Secret. Use up to ${MAX_NAME} lower-case letters, digits, "-" and ".".`,
    );
  }
  const entries = Object.entries(plain.data).map(([key, value]) => [key, Buffer.from(value)] as const);
  for (const [key] of entries) {
    if (/^(?!\.$|\.\.)[-.\w]{1,253}$/.test(key)) continue;
    throw new InputError(`${quote(key)} cannot be a key of a Secret. Use letters, digits, "-", "_" and ".".`);
  }
  const size = entries.reduce((sum, [, value]) => sum + value.length, 0);
  if (size === 0) throw new InputError(`${name} would be empty.`);
  if (size > MAX_BYTES) throw new InputError(`${name} is over the limit of 1 MiB for a Secret.`);
  const metadata = { name, namespace, labels, annotations };
  return { apiVersion: 'v1', kind: 'Secret', metadata, type, data: Object.fromEntries(entries) };
}
