/** ACR: the library gets a Microsoft Entra token, which the registry exchanges for a refresh token of its own. */
import { DefaultAzureCredential } from '@azure/identity';
import * as z from 'zod';
import { CLOUDS } from '../../policy/cloud-logins.ts';
import { readJson } from '../../values/json.ts';
import { NO_IDENTITY, loginError, type CloudFailure, type GetToken } from './cloud.ts';

/** Narrower than Resource Manager's, so the token is good for registries alone. */
const SCOPE = 'https://containerregistry.azure.net/.default';
const MAX_REPLY_BYTES = 32 * 1024;

const exchangeReply = z.object({ refresh_token: z.string().min(1) });
const claims = z.object({ exp: z.number() });

export const getToken: GetToken = async (host, transport, signal) => {
  const entra = await new DefaultAzureCredential()
    .getToken(SCOPE, { abortSignal: signal })
    .catch((error: unknown) => {
      throw loginError(CLOUDS.azure.title, failureOf(error as Error));
    });
  const { status, body } = await transport.send(new URL(`https://${host}/oauth2/exchange`), {
    method: 'POST',
    form: new URLSearchParams({ grant_type: 'access_token', service: host, access_token: entra.token }),
    accept: 'application/json',
    maxBytes: MAX_REPLY_BYTES,
    signal,
  });
  const token = status === 200 ? readJson(exchangeReply, body)?.refresh_token : undefined;
  if (!token) throw loginError(CLOUDS.azure.title, { code: 'the registry exchanged no token', status });
  const expiry = readJson(claims, Buffer.from(token.split('.')[1] ?? '', 'base64url'))?.exp;
  return { identityToken: token, expiresAt: expiry ? expiry * 1000 : entra.expiresOnTimestamp };
};

/** The library wraps its errors several times, and keeps only their text. */
function failureOf({ name, message }: Error): CloudFailure {
  const outage = /network_error|temporarily_unavailable|server_error/.exec(message)?.[0];
  if (outage) return { code: outage, unreachable: true };
  const code = /AADSTS\d+/.exec(message)?.[0];
  return code ? { code } : name === 'AggregateAuthenticationError' ? NO_IDENTITY : { code: name };
}
