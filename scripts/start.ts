/** `npm start`: the webhook on loopback, with policy.yaml and a throwaway certificate. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { startWebhook } from '../app/server/webhook.ts';
import { issueCertificate } from '../cli/certificates.ts';
import { clusterOption, parsePort, policyOption } from '../cli/options.ts';
import { runMain } from '../cli/run-main.ts';
import { chooseTarget } from '../cli/target.ts';
import { UNTRUSTED_IMAGE, allowedImage } from './examples.ts';

const options = new Command('npm start --')
  .addOption(policyOption())
  .addOption(clusterOption())
  .option('--port <number>', 'the HTTPS port', parsePort, 8443)
  .parse()
  .opts<{ policy?: string; cluster?: string; port: number }>();

await runMain(async () => {
  // These features would write to the user's current cluster, so they are off. `npm run demo` starts its own cluster.
  const policy = { ...chooseTarget(options).policy, pullSecrets: [], twoStep: undefined, audit: undefined };
  const { ca, cert, key } = await issueCertificate(['127.0.0.1', 'localhost'], 30);
  const { port } = await startWebhook({
    policy,
    host: '127.0.0.1',
    port: options.port,
    credentials: () => ({ cert, key, minVersion: 'TLSv1.2' }),
  });

  const folder = mkdtempSync(join(tmpdir(), 'admission-registry-'));
  writeFileSync(join(folder, 'ca.crt'), ca);
  process.on('exit', () => rmSync(folder, { recursive: true }));
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit());

  const curl = (image: string): string =>
    `curl --cacert '${join(folder, 'ca.crt')}' https://127.0.0.1:${port}/validate -w '\\n' \\\n` +
    `  -H 'Content-Type: application/json' -d '${JSON.stringify(reviewFor(image))}'`;
  console.log(`\nIn another terminal, try a pod that is allowed:\n\n${curl(allowedImage(policy))}`);
  console.log(`\nAnd one from an untrusted registry:\n\n${curl(UNTRUSTED_IMAGE)}\n\nPress Ctrl-C to stop.\n`);
});

function reviewFor(image: string): object {
  const object = { spec: { containers: [{ name: 'web', image }] } };
  const request = { uid: '1', operation: 'CREATE', kind: { kind: 'Pod' }, namespace: 'default', object };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
}
