/**
 * The serving certificates in sealed/, each with its key (a "pair"). The CA bundle trusts the previous, the served and
 * the next certificate. A rotation moves each along by one, so the commits before and after it trust each other's.
 */
import { X509Certificate } from 'node:crypto';
import { NAME, TLS_SECRET } from '../../app/kubernetes/names.ts';
import { InputError } from '../../app/messages/errors.ts';
import { formatDay } from '../../app/policy/dates.ts';
import { DAY_MS } from '../../app/policy/fields.ts';
import type { ForkFiles } from '../../infra/fork-files.ts';
import type { Layout } from '../../infra/layout.ts';
import {
  CERTIFICATE_ANNOTATION,
  EXAMPLE_ANNOTATION,
  parseStoredSecrets,
  type StoredSecret,
} from '../../infra/sealed.ts';
import { issueCertificate } from '../certificates.ts';
import { filesAtCommit } from './git.ts';
import { askGit } from './programs.ts';
import type { Store } from './secrets.ts';

export const SERVED_DAYS = 365;
/** The next certificate waits for up to a year, and is then served for one. */
export const NEXT_DAYS = 2 * SERVED_DAYS;
/** How many days before an expiry `verify` and `doctor` start to warn. */
export const NOTICE_DAYS = 30;

export interface Pair {
  /** The content of its file. */
  readonly text: string;
  readonly secret: StoredSecret;
  readonly certificate: X509Certificate;
}

export interface Pairs {
  readonly served?: Pair;
  readonly next?: Pair;
  readonly bundle: readonly X509Certificate[];
}

export interface PairWithCa extends Pair {
  readonly ca: X509Certificate;
}

/** The Service's DNS names. The API server checks the certificate against the first. */
export function serviceNames(namespace: string): [string, ...string[]] {
  return [`${NAME}.${namespace}.svc`, `${NAME}.${namespace}.svc.cluster.local`, `${NAME}.${namespace}`, NAME];
}

export async function issuePair(store: Store, namespace: string, days: number): Promise<PairWithCa> {
  const { ca, cert, key } = await issueCertificate(serviceNames(namespace), days);
  const secret = { name: TLS_SECRET, type: 'kubernetes.io/tls', data: { 'tls.crt': cert, 'tls.key': key } };
  const text = await store.render(secret, { [CERTIFICATE_ANNOTATION]: cert });
  return { ...parsePair(text, TLS_SECRET)!, ca: new X509Certificate(ca) };
}

export function readPairs(files: ForkFiles, { servedPair, nextPair, caBundle }: Layout): Pairs {
  return {
    served: parsePair(files.read(servedPair), servedPair),
    next: parsePair(files.read(nextPair), nextPair),
    bundle: parseBundle(files.read(caBundle), caBundle),
  };
}

/**
 * The pairs that the cluster probably has: those in the remote's copy of the `revision` that Argo CD follows, else in
 * the upstream branch, else in the last commit. `undefined` if they are the example.
 */
export function pushedPairs(root: string, layout: Layout, revision: string): Pairs | undefined {
  const ask = (...args: string[]): string | undefined => askGit(root, ...args)?.trim();
  const remote = ask('config', `branch.${ask('branch', '--show-current')}.remote`) ?? 'origin';
  const commit =
    ask('rev-parse', '--verify', `refs/remotes/${remote}/${revision}`) ??
    ask('rev-parse', '--verify', '@{upstream}') ??
    'HEAD';
  try {
    const pairs = readPairs(filesAtCommit(root, commit), layout);
    return pairs.served && !pairs.served.secret.metadata.annotations?.[EXAMPLE_ANNOTATION]
      ? pairs
      : undefined;
  } catch (error) {
    // Damaged files in that commit must not block the rotation that replaces them.
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** Whether Git's history ever had it as the served pair. After a revert, that is true of the next pair. */
export function wasServed(root: string, { servedPair }: Layout, { certificate }: Pair): boolean {
  const [, lineWithSerial] = certificate.toString().split('\n');
  return Boolean(
    askGit(root, 'log', '-1', '--full-history', '--format=%H', `-S${lineWithSerial}`, '--', servedPair),
  );
}

/** The CA in `bundle` that signed the pair's certificate. */
export function issuerOf(
  pair: Pair | undefined,
  bundle: readonly X509Certificate[],
): X509Certificate | undefined {
  return (
    pair && bundle.find((ca) => pair.certificate.checkIssued(ca) && pair.certificate.verify(ca.publicKey))
  );
}

export function parseBundle(text: string | undefined, file: string): X509Certificate[] {
  const blocks = text?.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((pem) => parseCertificate(pem, file));
}

export function formatBundle(cas: readonly (X509Certificate | undefined)[]): string {
  return [...new Set(cas.map((ca) => ca?.toString()))].join('');
}

export function daysLeft({ validTo }: X509Certificate): number {
  return (Date.parse(validTo) - Date.now()) / DAY_MS;
}

export function expiryDate({ validTo }: X509Certificate): string {
  return formatDay(validTo);
}

function parsePair(text = '', file: string): Pair | undefined {
  const [secret] = parseStoredSecrets(text, file);
  const pem = secret?.metadata.annotations?.[CERTIFICATE_ANNOTATION];
  return secret && pem ? { text, secret, certificate: parseCertificate(pem, file) } : undefined;
}

function parseCertificate(pem: string, file: string): X509Certificate {
  try {
    return new X509Certificate(pem);
  } catch {
    throw new InputError(`${file}: holds a damaged certificate. Restore the file from Git.`);
  }
}
