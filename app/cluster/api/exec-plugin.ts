/**
 * Runs a kubeconfig's credential plugin as kubectl does. The library's version hides the plugin's prompts, gives it no
 * terminal and no KUBERNETES_EXEC_INFO, and runs it again for each call if the credential has no expiry.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf } from '../../messages/errors.ts';
import { readJson } from '../../values/json.ts';

export const execConfig = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  installHint: z.string().nullish(),
  interactiveMode: z.enum(['Never', 'IfAvailable', 'Always']).nullish(),
  provideClusterInfo: z.boolean().nullish(),
});
export type ExecConfig = z.infer<typeof execConfig>;

const credential = z
  .object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  })
  .refine(({ token, clientCertificateData }) => token || clientCertificateData);
export type Credential = z.infer<typeof credential>;

export class ExecPlugin {
  #cached?: { readonly credential: Promise<Credential>; expires: number };

  /** `cluster` is what a plugin with `provideClusterInfo` is told. */
  constructor(
    readonly config: ExecConfig,
    readonly cluster: () => object,
  ) {}

  /** Calls that overlap share one run, so that a login prompts once. */
  credential(): Promise<Credential> {
    if (this.#cached && Date.now() < this.#cached.expires) return this.#cached.credential;
    const cached = (this.#cached = { credential: this.#run(), expires: Infinity });
    cached.credential.then(
      ({ expirationTimestamp: end }) => (cached.expires = end ? Date.parse(end) : Infinity),
      () => (cached.expires = 0),
    );
    return cached.credential;
  }

  /** Makes the next call run the plugin again, after the API server has refused its credential. */
  forget(): void {
    this.#cached = undefined;
  }

  async #run(): Promise<Credential> {
    const { apiVersion, command, args, env, installHint, interactiveMode, provideClusterInfo } = this.config;
    const plugin = `the kubeconfig's credential plugin ${command}`;
    const interactive = interactiveMode !== 'Never' && Boolean(process.stdin.isTTY);
    if (interactiveMode === 'Always' && !interactive) {
      throw new Error(`${plugin} needs a terminal, and standard input is not one`);
    }
    const spec = { cluster: provideClusterInfo ? this.cluster() : undefined, interactive };
    const child = spawn(command, args ?? [], {
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
      },
    });
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((cause: unknown) => {
      const hint = installHint ? `\n${installHint.trim()}` : '';
      throw new Error(`${plugin} cannot be run: ${messageOf(cause)}${hint}`, { cause });
    });
    if (child.exitCode !== 0) throw new Error(`${plugin} failed with ${child.signalCode ?? child.exitCode}`);
    const reply = readJson(z.object({ status: credential }), output);
    if (!reply) throw new Error(`${plugin} printed no ExecCredential with a token or a certificate`);
    return reply.status;
  }
}
