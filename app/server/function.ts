/** Puts the webhook together for a host that terminates TLS for it. */
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Express } from 'express';
import { destination, type Logger } from 'pino';
import { readText } from '../files/text.ts';
import { checkForFunction, functionConfig, type FunctionConfig } from '../hosting/function-config.ts';
import { POLICY_FILE } from '../kubernetes/names.ts';
import { InputError, messageOf } from '../messages/errors.ts';
import { labelKeysOf } from '../policy/label-keys.ts';
import { parsePolicy } from '../policy/policy.ts';
import { readJson } from '../values/json.ts';
import { createApp } from './app.ts';
import { limitConnections } from './connections.ts';
import { authenticate } from './function-access.ts';
import { HttpError } from './http-error.ts';
import { close, listen, serverOptions } from './listen.ts';
import { createRuntime } from './runtime.ts';
import { startServices } from './services.ts';

export interface HostedApp {
  /** Authenticates the caller and then calls `app`. Requests must go here, never straight to `app`. */
  readonly listener: RequestListener;
  readonly app: Express;
  readonly log: Logger;
}

export async function startFunction(configFile: string): Promise<HostedApp> {
  const config = readConfig(configFile);
  const policy = parsePolicy(config.policy, POLICY_FILE, config.namespace);
  // Whether there really is a kubeconfig is checked next.
  checkForFunction(policy, { ...config, kubeconfig: true }, () => POLICY_FILE);
  if (policy.twoStep) await findKubeconfig('twoStep');
  else if (labelKeysOf(policy).length > 0) await findKubeconfig('Choosing namespaces by label');

  // A host may freeze the process once it has answered, so log lines are written at once.
  const runtime = createRuntime(policy, new AbortController().signal, destination({ sync: true }));
  const { log } = runtime;
  const readFile = (path: string): string | undefined => config.trustRoots?.[path];
  const app = createApp(runtime, await startServices({ ...runtime, readFile }, { watch: false }));
  log.info({ gate: config.gate, builtAt: config.builtAt }, 'loaded');

  const listener: RequestListener = (request, response) => {
    try {
      request.url = authenticate(config, request.url ?? '', request.headers.authorization);
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      if (error.status !== 404) log.warn({ cause: error.message }, 'a call was refused');
      const headers = { 'Content-Type': 'text/plain', 'Content-Length': Buffer.byteLength(error.message) };
      // The response that serverless-http makes cannot be chained.
      response.writeHead(error.status, headers);
      response.end(error.message);
      return;
    }
    app(request, response);
  };
  return { listener, app, log };
}

/** Serves plain HTTP, until the host asks the process to end. */
export async function serveFunction(configFile: string, port: number, host?: string): Promise<never> {
  const { listener, app, log } = await startFunction(configFile);
  const server: Server = createServer(serverOptions(app));
  limitConnections(server, listener);
  const ended = new Promise((resolve) => process.once('SIGTERM', resolve).once('SIGINT', resolve));
  log.info({ host, port: await listen(server, port, host) }, 'listening');
  await ended;
  await close(server);
  process.exit();
}

function readConfig(file: string): FunctionConfig {
  const config = readJson(functionConfig, readText(file));
  if (!config) throw new InputError(`${file}: is not the function.json that \`npm run build\` makes.`);
  return config;
}

/** Hosts that mount no files hand over the kubeconfig in the environment. */
async function findKubeconfig(feature: string): Promise<void> {
  const { env } = process;
  const help = 'See `admission-registry function kubeconfig --help`.';
  if (env.KUBECONFIG_BASE64) {
    env.KUBECONFIG = join(mkdtempSync(join(tmpdir(), 'kubeconfig-')), 'config');
    writeFileSync(env.KUBECONFIG, Buffer.from(env.KUBECONFIG_BASE64, 'base64'), { mode: 0o600 });
  } else if (!env.KUBECONFIG) {
    throw new InputError(`${feature} needs KUBECONFIG_BASE64 or KUBECONFIG. ${help}`);
  }
  // Otherwise the function would pass its probes and deny what needs the cluster.
  const { connect } = await import('../cluster/api/client.ts');
  try {
    connect();
  } catch (error) {
    const variable = env.KUBECONFIG_BASE64 ? 'KUBECONFIG_BASE64' : 'KUBECONFIG';
    throw new InputError(`${variable} gives no usable kubeconfig. ${help}\n${messageOf(error)}`);
  }
}
