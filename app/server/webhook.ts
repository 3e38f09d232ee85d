/** Puts the HTTPS webhook together. */
import { createServer } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import type { Request } from 'express';
import { collectDefaultMetrics } from 'prom-client';
import type { Policy } from '../policy/policy.ts';
import { createApp } from './app.ts';
import { checkCredentials, followCredentials, type Credentials } from './certificate.ts';
import { collectRegularly } from './garbage.ts';
import { HttpError } from './http-error.ts';
import { SLOW_CLIENT_MS, close, listen, serverOptions } from './listen.ts';
import { createRuntime } from './runtime.ts';
import { runControllers, startServices } from './services.ts';

export interface WebhookOptions {
  readonly policy: Policy;
  readonly host?: string;
  readonly port: number;
  /** Called again every second. */
  readonly credentials: () => Credentials;
  /** The common name that a client certificate must have, where its CA signs others too. */
  readonly clientName?: string;
}

export interface Webhook {
  readonly port: number;
  /** Serves on for `drainMs`, while the API server learns that this pod is going, and then closes. */
  stop(drainMs: number): Promise<void>;
}

export async function startWebhook(options: WebhookOptions): Promise<Webhook> {
  const credentials = options.credentials();
  checkCredentials(credentials);
  const [draining, closed] = [new AbortController(), new AbortController()];
  const runtime = createRuntime(options.policy, closed.signal);
  collectDefaultMetrics({ register: runtime.metrics, eventLoopMonitoringPrecision: 100 });
  collectRegularly(closed.signal);

  const requestCert = credentials.ca !== undefined;
  const app = createApp(runtime, await startServices(runtime), {
    authenticate: requestCert ? (request) => requireClient(request, options.clientName) : undefined,
    isDraining: () => draining.signal.aborted,
  });
  // The handshake lets everyone in, because the kubelet's probes have no certificate.
  const tls = { ...credentials, requestCert, rejectUnauthorized: false, handshakeTimeout: SLOW_CLIENT_MS };
  const server = createServer({ ...serverOptions(app), ...tls }, app);
  followCredentials(server, credentials, options.credentials, runtime);

  const port = await listen(server, options.port, options.host);
  runtime.log.info({ host: options.host, port }, 'listening');
  const controllers = runControllers({ ...runtime, signal: draining.signal });
  return {
    port,
    async stop(drainMs) {
      runtime.log.info({ seconds: drainMs / 1000 }, 'draining');
      draining.abort();
      await sleep(drainMs);
      await Promise.all([close(server), controllers]);
      closed.abort();
    },
  };
}

function requireClient(request: Request, name: string | undefined): void {
  const socket = request.socket as TLSSocket;
  if (!socket.authorized || (name !== undefined && socket.getPeerCertificate().subject.CN !== name)) {
    throw new HttpError(401, "Reviews need the API server's client certificate.");
  }
}
