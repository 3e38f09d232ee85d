import { Option, type Command } from 'commander';
import { FUNCTION_CONFIG } from '../app/hosting/function-config.ts';
import { NAME } from '../app/kubernetes/names.ts';
import type { KubeconfigOptions } from './function-credentials.ts';
import { clusterOption, contextOption, parsePort } from './options.ts';

interface Options {
  readonly config: string;
  readonly host?: string;
  readonly port: number;
}

const credentials = (): Promise<typeof import('./function-credentials.ts')> =>
  import('./function-credentials.ts');

export function define(command: Command): void {
  command
    .description(
      'Serve plain HTTP behind a host that terminates TLS, such as Knative. The policy, and who may call, come from ' +
        `the dist/function/${FUNCTION_CONFIG} that \`npm run build\` makes. See docs/serverless.md.`,
    )
    .option('--config <file>', `that ${FUNCTION_CONFIG}`, `/etc/webhook/function/${FUNCTION_CONFIG}`)
    .option('--host <address>', 'the address to listen on (default: all)')
    .addOption(new Option('--port <number>', 'the HTTP port').env('PORT').argParser(parsePort).default(8080))
    .action(async ({ config, port, host }: Options) => {
      await (await import('../app/server/function.ts')).serveFunction(config, port, host);
    });

  command
    .command('token')
    .summary('make the token with which the API server authenticates to the function')
    .description(
      "Print the kubeconfig to name in the API server's --admission-control-config-file, with a new bearer " +
        'token for that address only. Its hash, for infra/settings.yaml, goes to standard error.',
    )
    .argument('<url>', "the function's HTTPS address")
    .action(async (url: string) => (await credentials()).printToken(url));

  command
    .command('kubeconfig')
    .summary("make the function's kubeconfig, for two-step verification or namespace labels")
    .description(
      "Print a kubeconfig for the controller's ServiceAccount, which has only the rights that the policy needs. Give " +
        'the function its path in KUBECONFIG, or the output of --base64 in KUBECONFIG_BASE64.',
    )
    .option('--namespace <name>', `the controller's namespace (default: that of the settings, else ${NAME})`)
    .addOption(clusterOption())
    .option('--server <url>', "the API server as the function reaches it (default: the context's)")
    .option('--base64', 'print it on one line')
    .addOption(contextOption())
    .action(async (options: KubeconfigOptions) => (await credentials()).printKubeconfig(options));
}
