/** Checks that caBundle verifies each replica's certificate, and warns of certificates and exceptions that expire soon. */
import { NAME, TLS_SECRET } from '../../app/kubernetes/names.ts';
import { formatDay } from '../../app/policy/dates.ts';
import { expiryOf, nameOfException } from '../../app/policy/exceptions.ts';
import { DAY_MS } from '../../app/policy/fields.ts';
import { commandFor } from '../../infra/layout.ts';
import { NOTICE_DAYS, parseBundle } from '../checkout/pairs.ts';
import { counted } from '../report/report.ts';
import { bundlesOf, type Handshakes } from './handshakes.ts';
import type { Live } from './live.ts';
import { failed, ok, skipped, unknown, warning, type Result } from './result.ts';

export function checkBundle(live: Live, { completed, failures }: Handshakes): Result[] {
  const notFetched = failures.map(({ name, cause }) =>
    unknown(
      `The certificate of ${name} could not be fetched: ${cause}`,
      live.origin
        ? 'Run it from a machine that reaches that address.'
        : `It needs the right to run \`kubectl -n ${live.namespace} port-forward\`.${live.policy?.twoStep ? ' Run `kubectl admission unlock` first.' : ''}`,
    ),
  );
  const untrusted = completed.flatMap(({ name, verifyError }) =>
    verifyError
      ? failed(
          `caBundle does not verify the certificate of ${name}: ${verifyError}.`,
          remedyFor(verifyError, live),
        )
      : [],
  );
  if (untrusted.length + notFetched.length > 0) return [...untrusted, ...notFetched];
  if (completed.length === 0) return [skipped('No replica serves a certificate to the API server.')];
  return [ok(`caBundle verifies the certificate of ${completed.map(({ name }) => name).join(', ')}.`)];
}

function remedyFor(verifyError: string, live: Live): string {
  if (live.origin || /EXPIRED|ALTNAME/.test(verifyError)) return renewalRemedy(live);
  return (
    `Run \`${NAME} verify\`. If Git is right, the Secret has not followed it: ` +
    `see \`kubectl -n ${live.namespace} describe sealedsecret,secret ${TLS_SECRET}\`.`
  );
}

function renewalRemedy({ origin, layout }: Live): string {
  return origin
    ? `Give ${origin} a valid certificate for its name, from a CA in caBundle if there is one.`
    : `Run ${commandFor(layout, `${NAME} rotate`)}, commit and push.`;
}

export function checkExpiry(live: Live, handshakes: Handshakes, now: number): Result[] {
  return [certificateExpiry(live, handshakes, now), ...exceptionExpiry(live, now)];
}

function certificateExpiry(live: Live, { completed, failures }: Handshakes, now: number): Result {
  if (completed.length === 0) {
    return failures.length > 0
      ? unknown('No certificate could be fetched, so it may have expired.', 'See the bundle check.')
      : skipped('No certificate was seen.');
  }
  const authorities = bundlesOf(live).flatMap((pem) => parseBundle(pem, 'caBundle'));
  const inUse = completed.flatMap(({ certificate }) => [
    certificate,
    ...authorities.filter((authority) => certificate.checkIssued(authority)),
  ]);
  const end = Math.min(...inUse.map(({ validTo }) => Date.parse(validTo)));
  const [date, days] = [formatDay(end), Math.floor((end - now) / DAY_MS)];
  if (end <= now) return failed(`The served certificate expired on ${date}.`, renewalRemedy(live));
  const message = `The served certificate is valid until ${date}, for ${counted(days, 'more day')}.`;
  return days < NOTICE_DAYS ? warning(message, renewalRemedy(live)) : ok(message);
}

function exceptionExpiry({ policy, layout }: Live, now: number): Result[] {
  return (policy?.images?.exceptions ?? [])
    .filter((exception) => expiryOf(exception) < now + NOTICE_DAYS * DAY_MS)
    .map((exception) =>
      warning(
        `The exception for ${nameOfException(exception)} ${expiryOf(exception) <= now ? 'ended' : 'ends'} on ${exception.until}.`,
        `Move its \`until\`, or remove it and see with ${commandFor(layout, `${NAME} audit`)} what needs it.`,
      ),
    );
}
