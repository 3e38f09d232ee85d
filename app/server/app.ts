/** The Express app. It routes calls and sends answers; the verdicts come from app/rules. */
import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import type { Phase, Subject } from '../kubernetes/names.ts';
import { messageOf } from '../messages/errors.ts';
import type { Verdict } from '../rules/engine.ts';
import { Unreadable } from '../rules/objects.ts';
import { reviewCall } from '../rules/rollout.ts';
import { ROUTE_DETAILS, type Route } from '../rules/routes.ts';
import type { AdmissionRequest, Services } from '../rules/rule.ts';
import type { Runtime } from '../runtime.ts';
import { encodeVerdict, readRequest, type Review } from './admission-review.ts';
import { withReview } from './body.ts';
import type { Authenticate } from './callers.ts';
import { mustCloseAfter } from './connections.ts';
import { HttpError, notFound } from './http-error.ts';
import { createRecorder } from './recorder.ts';
import { Transfer } from './transfers.ts';

/** The API server's default, for a caller that sends no `?timeout=`. */
const DEFAULT_TIMEOUT_SECONDS = 10;

export interface AppOptions {
  /** Probes and metrics do not go through it. */
  readonly authenticate?: Authenticate;
  /** While this is true the app keeps serving, but reports unready and asks callers to reconnect elsewhere. */
  readonly isDraining?: () => boolean;
}

export function createApp(runtime: Runtime, services: Services, options: AppOptions = {}): Express {
  const { policy, log, metrics } = runtime;
  const recorder = createRecorder(runtime);

  function send(response: Response, status: number, body: string, type = 'text/plain; charset=utf-8'): void {
    const length = Buffer.byteLength(body);
    if (options.isDraining?.() || mustCloseAfter(response, length)) response.setHeader('Connection', 'close');
    const transfer = new Transfer(() => response.destroy());
    const sent = (): void => transfer.end();
    response.on('finish', sent).on('close', sent);
    response.writeHead(status, { 'Content-Type': type, 'Content-Length': length }).end(body);
    if (response.destroyed) sent();
    else transfer.add(length);
  }

  async function decide(phase: Phase, subject: Subject, call: Request, opened: Review): Promise<string> {
    const started = performance.now();
    const caller = call.socket.remoteAddress;
    const { 0: revision, 1: stage } = call.params as { 0?: string; 1?: Route['stage'] };
    let request: AdmissionRequest | undefined;
    let verdict: Verdict;
    try {
      request = readRequest(opened);
      const now = Date.now();
      const seconds = Number(/[?&]timeout=(\d\d?)s/.exec(call.url)?.[1] ?? DEFAULT_TIMEOUT_SECONDS);
      verdict = await reviewCall({ phase, subject, revision, stage }, request, {
        policy,
        now,
        deadline: now + seconds * 1000,
        ...services,
      });
    } catch (error) {
      // No rule's mode is known here, so a fault of ours fails the call and the webhook's failurePolicy decides.
      if (!(error instanceof Unreadable)) throw error;
      const finding = { rule: 'request', code: 'unreadable-object', message: error.message };
      verdict = {
        findings: [{ ...finding, mode: 'enforce' }],
        changedBy: [],
        auditAnnotations: {},
        unchecked: [],
      };
    }
    const answer = encodeVerdict(opened, verdict);
    recorder.reviewed({ phase, uid: opened.uid, caller, request, verdict, ms: performance.now() - started });
    return answer;
  }

  const app = express().disable('x-powered-by');
  for (const phase of ['validate', 'mutate'] as const) {
    const routes: Record<Subject, RegExp> = {
      workloads: new RegExp(`^/${phase}(?:/workloads${ROUTE_DETAILS})?/?$`),
      // The hidden path comes first, and `authenticate` checks it.
      people: new RegExp(`^(?:/[^/]+)?/${phase}/people$`),
    };
    for (const [subject, route] of Object.entries(routes) as [Subject, RegExp][]) {
      app.post(route, async (request, response) => {
        await options.authenticate?.(request, subject);
        const answer = await withReview(request, (opened) => decide(phase, subject, request, opened));
        send(response, 200, answer, 'application/json');
      });
    }
  }
  app.get('/healthz', (_request, response) => send(response, 200, 'ok\n'));
  app.get('/readyz', (_request, response) =>
    options.isDraining?.() ? send(response, 503, 'draining\n') : send(response, 200, 'ok\n'),
  );
  app.get('/metrics', async (_request, response) => {
    send(response, 200, await metrics.metrics(), metrics.contentType);
  });
  app.use(() => {
    throw notFound();
  });
  app.use((error: unknown, request: Request, response: Response, next: NextFunction) => {
    if (response.headersSent) return next(error);
    if (!(error instanceof HttpError)) log.error({ cause: messageOf(error) }, 'a call failed');
    const refusal =
      error instanceof HttpError
        ? error
        : new HttpError(500, "An internal error. The webhook's log has the cause.");
    recorder.refused(refusal, request.socket.remoteAddress);
    if (refusal.status === 429) response.setHeader('Retry-After', '1');
    if (!request.headers.accept?.includes('application/json')) {
      return send(response, refusal.status, `${refusal.message}\n`);
    }
    // The API server shows the user the message of a Status. Of plain text, it mostly shows only the HTTP code.
    const status = {
      kind: 'Status',
      apiVersion: 'v1',
      status: 'Failure',
      code: refusal.status,
      message: refusal.message,
    };
    send(response, refusal.status, JSON.stringify(status), 'application/json');
  });
  return app;
}
