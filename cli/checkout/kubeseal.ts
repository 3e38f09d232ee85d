/** Seals Secrets with the real kubeseal, for the cluster's public sealing certificate. */
import { X509Certificate, hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../../app/files/text.ts';
import { NAME, PREFIX } from '../../app/kubernetes/names.ts';
import { InputError, Refusal } from '../../app/messages/errors.ts';
import { formatDay } from '../../app/policy/dates.ts';
import { mapValues } from '../../app/values/map-values.ts';
import { clustersIn } from '../../infra/clusters.ts';
import { layoutOf } from '../../infra/layout.ts';
import { isExamplePair } from '../../infra/sealed.ts';
import type { Backend, StoreOptions } from './backend.ts';
import type { Checkout } from './checkout.ts';
import { inTemporaryFolder, runProgram } from './programs.ts';

/** The subject of the sealing certificate that the repository ships. Its key was thrown away. */
export const EXAMPLE_SUBJECT = `CN=${NAME} example`;

/** A hash of the namespace and name that a Secret was sealed for, so that `verify` notices if they are edited. */
export const SEALED_FOR = `${PREFIX}sealed-for`;

export function sealedFor(namespace: string, name: string): string {
  return `sha256:${hash('sha256', `${namespace}/${name}`).slice(0, 16)}`;
}

export function kubeseal(certificate: string): Backend {
  return ({ data, ...secret }, { name, namespace = '' }) => {
    const input = JSON.stringify({ ...secret, data: mapValues(data, (value) => value.toString('base64')) });
    const output = inTemporaryFolder((folder) => {
      const file = join(folder, 'sealing-cert.pem');
      writeFileSync(file, certificate);
      const args = ['--cert', file, '--scope', 'strict', '--format', 'json'];
      return runProgram('kubeseal', args, input, (cause) => `kubeseal could not seal ${name}: ${cause}`);
    });
    const { encryptedData } = (JSON.parse(output) as { spec: { encryptedData: object } }).spec;
    return Promise.resolve({
      apiVersion: 'bitnami.com/v1alpha1',
      kind: 'SealedSecret',
      metadata: {
        annotations: {
          'argocd.argoproj.io/sync-options': 'SkipDryRunOnMissingResource=true',
          [SEALED_FOR]: sealedFor(namespace, name),
        },
      },
      spec: { encryptedData, template: { metadata: secret.metadata, type: secret.type } },
    });
  };
}

/** `--cert`, else the one kept in sealed/. In PEM, without anything else that its file held. */
export function localSealingCertificate(
  checkout: Checkout,
  { cert, context }: StoreOptions,
): string | undefined {
  const { files, layout } = checkout;
  if (cert !== undefined) {
    const given = parse(readText(cert), cert);
    refuseOtherClusters(given, cert, checkout, context);
    return checked(given, cert);
  }
  const path = layout.sealingCertificate;
  const text = files.read(path);
  const kept = text === undefined ? undefined : parse(text, path);
  return kept && kept.subject !== EXAMPLE_SUBJECT ? checked(kept, path) : undefined;
}

/**
 * A Secret that is sealed with dev's certificate does not open in prod, and dev's administrators can read it. Clusters
 * may share a key on purpose, so this refuses only if the cluster is known to have a certificate of its own.
 */
function refuseOtherClusters(
  given: X509Certificate,
  source: string,
  { files, layout }: Checkout,
  context: string | undefined,
): void {
  const keptBy = (cluster: string): string | undefined => files.read(layoutOf(cluster).sealingCertificate);
  const isGiven = (text: string | undefined): boolean =>
    text?.replace(/\s/g, '').includes(given.raw.toString('base64')) ?? false;
  const other = clustersIn(files).find((one) => one !== layout.cluster && isGiven(keptBy(one)));
  if (other === undefined) return;

  const kept = isExamplePair(files.read(layout.servedPair)) ? undefined : keptBy(layout.cluster);
  const own = kept ?? fetchIfReachable(context);
  if (isGiven(own)) return;
  const clash = `${source} is the sealing certificate of the cluster ${other}, and this command is for ${layout.cluster}.`;
  if (own === undefined) return console.error(`Note: ${clash} Its Secrets open only if the two share a key.`);
  throw new Refusal(
    kept
      ? `${clash} If the two now share a key, copy it to ${layout.sealingCertificate} first.`
      : `${clash} Leave out --cert, to use the one that ${layout.cluster} has now.`,
  );
}

function fetchIfReachable(context: string | undefined): string | undefined {
  try {
    return fetchSealingCertificate(context);
  } catch (error) {
    if (error instanceof InputError || error instanceof Refusal) return undefined;
    throw error;
  }
}

export function fetchSealingCertificate(context: string | undefined): string {
  const args = [
    '--fetch-cert',
    '--request-timeout=20s',
    ...(context === undefined ? [] : [`--context=${context}`]),
  ];
  const failure = (cause: string): string =>
    // kubeseal's own advice names flags that this command lacks.
    `kubeseal could not get the cluster's sealing certificate: ${cause.replace(/\n.*--controller-name.*/, '')}\n` +
    'Give it with --cert FILE. For a controller of another name, save it with\n' +
    '  kubeseal --controller-namespace NAMESPACE --controller-name NAME --fetch-cert > FILE\n' +
    'If the cluster has no Sealed Secrets controller, see docs/install.md.';
  return checked(parse(runProgram('kubeseal', args, '', failure), "The cluster's answer"), 'the cluster');
}

function parse(text: string, source: string): X509Certificate {
  try {
    return new X509Certificate(text.trim());
  } catch {
    throw new InputError(
      `${source} is not a PEM certificate. \`kubeseal --fetch-cert\` prints the right one.`,
    );
  }
}

function checked(certificate: X509Certificate, source: string): string {
  const remedy = 'Run `kubeseal --fetch-cert > cert.pem`, and give that with --cert.';
  const subject = `The sealing certificate from ${source}`;
  const expires = new Date(certificate.validTo);
  if (certificate.subject === EXAMPLE_SUBJECT) {
    throw new Refusal(`${subject} is the example, which no cluster has the key for. ${remedy}`);
  }
  if (certificate.publicKey.asymmetricKeyType !== 'rsa') {
    throw new InputError(`${subject} is not RSA, so it is not the controller's. ${remedy}`);
  }
  if (expires.getTime() < Date.now()) {
    throw new Refusal(`${subject} expired on ${formatDay(expires)}. ${remedy}`);
  }
  return certificate.toString();
}
