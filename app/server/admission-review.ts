/** AdmissionReview in and out: the one place that checks the envelope, echoes the uid and encodes the patch. */
import type { Mode } from '../policy/modes.ts';
import { isDenied, type Verdict } from '../rules/engine.ts';
import { isFields, textAt, Unreadable, valueAt } from '../rules/objects.ts';
import { INTERNAL_ERROR, type AdmissionRequest, type UserInfo } from '../rules/rule.ts';
import { mapValues } from '../values/map-values.ts';
import { HttpError } from './http-error.ts';
import { patchBetween } from './patch.ts';

const OPERATIONS = ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'] as const;
/** Far above a real pod, and low enough that an answer stays small whatever was sent. */
const MAX_LINES = 250;

export interface Review {
  readonly apiVersion: string;
  readonly uid: string;
  /** Empty for a cluster-scoped object. */
  readonly namespace: string;
  readonly request: unknown;
}

/** Throws for a body with no uid, because a verdict must repeat it. */
export function openReview(body: unknown): Review {
  const request = isFields(body) ? body.request : undefined;
  if (!isFields(body) || !isFields(request) || typeof request.uid !== 'string' || request.uid === '') {
    throw new HttpError(400, 'The body is not an AdmissionReview: it needs request.uid.');
  }
  const apiVersion = typeof body.apiVersion === 'string' ? body.apiVersion : 'admission.k8s.io/v1';
  const namespace = typeof request.namespace === 'string' ? request.namespace : '';
  return { apiVersion, uid: request.uid, namespace, request };
}

/** Throws `Unreadable`. */
export function readRequest({ uid, request }: Review): AdmissionRequest {
  const text = (...path: string[]): string => textAt(request, path) ?? '';
  const operation = OPERATIONS.find((known) => known === text('operation'));
  if (!operation) throw new Unreadable(['request', 'operation'], `one of ${OPERATIONS.join(', ')}`);
  const kind = { group: text('kind', 'group'), kind: text('kind', 'kind') };
  if (!kind.kind) throw new Unreadable(['request', 'kind', 'kind'], 'a string');
  return {
    uid,
    operation,
    kind,
    resource: { group: text('resource', 'group'), resource: text('resource', 'resource') },
    subResource: text('subResource'),
    namespace: text('namespace'),
    name: text('name'),
    userInfo: readUser(request),
    dryRun: valueAt(request, ['dryRun']) === true,
    object: valueAt(request, ['object']),
    oldObject: valueAt(request, ['oldObject']),
  };
}

function readUser(request: unknown): UserInfo {
  const texts = (value: unknown): string[] =>
    Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
  const extra = valueAt(request, ['userInfo', 'extra']);
  return {
    username: textAt(request, ['userInfo', 'username']) ?? '',
    groups: texts(valueAt(request, ['userInfo', 'groups'])),
    extra: isFields(extra) ? mapValues(extra, texts) : {},
  };
}

export function encodeVerdict(review: Review, verdict: Verdict): string {
  const response: Record<string, unknown> = { uid: review.uid, allowed: !isDenied(verdict) };
  const auditAnnotations = { ...verdict.auditAnnotations };
  if (verdict.findings.length > 0) {
    const [denials, warnings, audited] = [
      messageLines(verdict, 'enforce'),
      messageLines(verdict, 'warn'),
      messageLines(verdict, 'audit'),
    ];
    if (denials.length > 0) response.status = { ...statusOf(verdict), message: denials.join('\n') };
    if (warnings.length > 0) response.warnings = warnings;
    if (audited.length > 0) auditAnnotations.violations = audited.join('\n');
  }
  if (Object.keys(auditAnnotations).length > 0) response.auditAnnotations = auditAnnotations;

  const patch =
    response.allowed && verdict.object
      ? patchBetween(valueAt(review.request, ['object']) as object, verdict.object)
      : [];
  if (patch.length > 0) {
    response.patchType = 'JSONPatch';
    response.patch = Buffer.from(JSON.stringify(patch)).toString('base64');
  }
  return JSON.stringify({ apiVersion: review.apiVersion, kind: 'AdmissionReview', response });
}

/** A request that only a fault of ours stops is refused as a server error, so that nobody takes it for the policy. */
function statusOf({ findings }: Verdict): { code: number; reason: string } {
  return findings.some(({ mode, code }) => mode === 'enforce' && code !== INTERNAL_ERROR)
    ? { code: 403, reason: 'Forbidden' }
    : { code: 500, reason: 'InternalError' };
}

/** A line for each finding of that mode, then each remedy once. */
export function messageLines({ findings }: Verdict, mode: Mode): string[] {
  const all = findings.filter((finding) => finding.mode === mode);
  const shown = all.slice(0, MAX_LINES);
  return [
    ...new Set(shown.map(({ message }) => message)),
    ...(all.length > shown.length ? [`...and ${all.length - shown.length} more.`] : []),
    ...new Set(shown.flatMap(({ remedy }) => remedy ?? [])),
  ];
}
