/**
 * Reads one signature or attestation, in any of the forms that cosign stores, without verifying it. cosign 3 writes
 * a Sigstore bundle. The older tag format keeps the same parts in a layer and its annotations.
 */
import { hash } from 'node:crypto';
import { BUNDLE_V01_MEDIA_TYPE, bundleFromJSON, type Bundle } from '@sigstore/bundle';
import { dsse, pem } from '@sigstore/core';
import * as z from 'zod';
import { STATEMENT_LIMITS } from '../policy/attestations.ts';
import { listOf, readJson, stringMap } from '../values/json.ts';
import type { Descriptor } from './repository.ts';

export const SIMPLE_SIGNING = 'application/vnd.dev.cosign.simplesigning.v1+json';
export const DSSE_ENVELOPE = 'application/vnd.dsse.envelope.v1+json';
export const BUNDLE = 'application/vnd.dev.sigstore.bundle';
/** Any other statement is an attestation, which says something about an image and does not approve it. */
export const SIGN_PREDICATE = 'https://sigstore.dev/cosign/sign/v1';

/** For a signature, and for all of an attestation but its statement. Real ones have a few KiB. */
export const MAX_SIGNATURE_BYTES = 128 * 1024;
/** Parsed JSON takes memory by its number of parts, not by its length: a few MiB of `[{},{},...]` would fill the heap. */
const ENVELOPE_LIMITS = { objects: 5000, values: 10_000 };

const IN_TOTO = 'application/vnd.in-toto+json';

export interface Signature {
  readonly payload: Buffer;
  /** The bytes that `value` signs. For a statement they are a copy of it, which only keys need. */
  readonly signedBytes: () => Buffer;
  readonly value: Buffer;
  /** Present if it has a certificate. */
  readonly keyless?: Bundle;
  readonly predicateType: string;
  readonly predicate?: unknown;
  /** The images that it is about. */
  readonly digests: readonly string[];
}

const simpleSigning = z.object({
  critical: z.object({
    type: z.enum(['cosign container image signature', SIGN_PREDICATE]),
    image: z.object({ 'docker-manifest-digest': z.string() }),
  }),
});

const statement = z.object({
  predicateType: z.string(),
  predicate: z.unknown().optional(),
  subject: listOf(z.object({ digest: stringMap.default({}) })),
});

const rekorEntry = z.object({
  SignedEntryTimestamp: z.string(),
  Payload: z.object({ body: z.string(), integratedTime: z.int(), logIndex: z.int(), logID: z.string() }),
});
const rekorBody = z.object({ kind: z.string(), apiVersion: z.string() });
const timestamp = z.object({ SignedRFC3161Timestamp: z.string() });

export function readSignature(layer: Descriptor, blob: Buffer): Signature | 'unreadable' | 'too-large' {
  if (!fits(blob, ENVELOPE_LIMITS)) return 'unreadable';
  if (JSON.stringify(layer.annotations ?? {}).length > MAX_SIGNATURE_BYTES) return 'unreadable';
  try {
    if (layer.mediaType === SIMPLE_SIGNING) return fromSimpleSigning(layer, blob);
    const json: unknown = JSON.parse(blob.toString());
    const bundle =
      layer.mediaType === DSSE_ENVELOPE ? toBundle(layer, { dsseEnvelope: json }) : bundleFromJSON(json);
    return fromEnvelope(bundle, blob.length);
  } catch {
    return 'unreadable';
  }
}

export function base64Length(bytes: number): number {
  return 4 * Math.ceil(bytes / 3);
}

function fromSimpleSigning(layer: Descriptor, payload: Buffer): Signature | 'unreadable' {
  const signature = layer.annotations?.['dev.cosignproject.cosign/signature'];
  const claim = readJson(simpleSigning, payload);
  if (!signature || !claim) return 'unreadable';
  const messageDigest = { algorithm: 'SHA2_256', digest: hash('sha256', payload, 'base64') };
  return {
    payload,
    signedBytes: () => payload,
    value: Buffer.from(signature, 'base64'),
    keyless: ifKeyless(toBundle(layer, { messageSignature: { messageDigest, signature } })),
    predicateType: SIGN_PREDICATE,
    digests: [claim.critical.image['docker-manifest-digest']],
  };
}

function fromEnvelope(bundle: Bundle, blobBytes: number): Signature | 'unreadable' | 'too-large' {
  if (bundle.content.$case !== 'dsseEnvelope') return 'unreadable';
  const { payloadType, payload, signatures } = bundle.content.dsseEnvelope;
  if (payloadType !== IN_TOTO || blobBytes - base64Length(payload.length) > MAX_SIGNATURE_BYTES)
    return 'unreadable';
  if (payload.length > STATEMENT_LIMITS.bytes || !fits(payload, STATEMENT_LIMITS)) return 'too-large';
  const claim = readJson(statement, payload);
  if (!claim) return 'unreadable';
  return {
    payload,
    signedBytes: () => dsse.preAuthEncoding(payloadType, payload),
    value: signatures[0]!.sig,
    keyless: ifKeyless(bundle),
    predicateType: claim.predicateType,
    predicate: claim.predicate,
    digests: claim.subject.flatMap(({ digest }) => Object.entries(digest).map((parts) => parts.join(':'))),
  };
}

/** The bundle that says the same as a layer of the tag format. Its chain is left out: only the trust root's counts. */
function toBundle({ annotations }: Descriptor, content: object): Bundle {
  const [certificate, logged = '', stamped = ''] = ['certificate', 'bundle', 'rfc3161timestamp'].map(
    (name) => annotations?.[`dev.sigstore.cosign/${name}`],
  );
  const entry = readJson(rekorEntry, logged);
  const signedTimestamp = readJson(timestamp, stamped)?.SignedRFC3161Timestamp;
  const signer = certificate
    ? { x509CertificateChain: { certificates: [{ rawBytes: pem.toDER(certificate).toString('base64') }] } }
    : { publicKey: {} };
  return bundleFromJSON({
    mediaType: BUNDLE_V01_MEDIA_TYPE,
    verificationMaterial: {
      ...signer,
      tlogEntries: entry ? [toLogEntry(entry)] : [],
      timestampVerificationData: { rfc3161Timestamps: signedTimestamp ? [{ signedTimestamp }] : [] },
    },
    ...content,
  });
}

function toLogEntry({ SignedEntryTimestamp, Payload }: z.infer<typeof rekorEntry>): object {
  const body = readJson(rekorBody, Buffer.from(Payload.body, 'base64'));
  return {
    logIndex: Payload.logIndex,
    logId: { keyId: Buffer.from(Payload.logID, 'hex').toString('base64') },
    kindVersion: { kind: body?.kind, version: body?.apiVersion },
    integratedTime: Payload.integratedTime,
    inclusionPromise: { signedEntryTimestamp: SignedEntryTimestamp },
    canonicalizedBody: Payload.body,
  };
}

function ifKeyless(bundle: Bundle): Bundle | undefined {
  return bundle.verificationMaterial.content.$case === 'publicKey' ? undefined : bundle;
}

/** Counts punctuation, also inside strings, so it may overestimate. Arrays count as objects. */
function fits(json: Buffer, { objects, values }: typeof ENVELOPE_LIMITS): boolean {
  const count = (char: string, limit: number): number => {
    const byte = char.charCodeAt(0);
    let found = 0;
    for (let at = json.indexOf(byte); at >= 0 && found <= limit; at = json.indexOf(byte, at + 1)) found++;
    return found;
  };
  return count('{', objects) + count('[', objects) <= objects && count(',', values) <= values;
}
