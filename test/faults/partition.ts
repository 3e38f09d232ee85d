import { writeFileSync } from 'node:fs';
import { kubeconfigFor } from '../rig/api-server.ts';
import { FLAWLESS } from '../rig/load.ts';
import { eventually } from '../rig/processes.ts';
import { OWN, putSource, untilCopied } from '../rig/pull-secrets.ts';
import { startRelay } from '../rig/relay.ts';
import { describeWith } from '../rig/suite.ts';
import { enrol, withCode } from '../rig/two-step.ts';
import { FAULT_TOOLS, startCluster } from './rig/cluster.ts';
import { changeLabels, expectOutage } from './rig/traffic.ts';

describeWith(FAULT_TOOLS, 'a partition between the API server and the webhook', () => {
  let api, installed, traffic, mix, underLoad, stop, toApiServer;
  beforeAll(async () => {
    ({ api, installed, traffic, mix, underLoad, stop } = await startCluster({ replicas: 0 }));
    const host = '127.0.0.1';
    toApiServer = await startRelay({ host, port: 0 }, { host, port: Number(new URL(api.url).port) });
    const { status } = await api.call('POST', `/api/v1/namespaces/${OWN}/serviceaccounts/${OWN}/token`, {});
    const KUBECONFIG = api.folder.file('relayed.kubeconfig');
    writeFileSync(KUBECONFIG, kubeconfigFor(toApiServer.port, api.ca, status.token), { mode: 0o600 });
    while (installed.webhooks.length < 2) await installed.addReplica({ env: { KUBECONFIG } });
  });
  afterAll(() => Promise.all([stop?.(), toApiServer?.stop()]));

  test('stops only what needs the webhook, and all recovers by itself', async () => {
    const person = await enrol(api, 'person');
    const write = (code) =>
      api.request('POST', '/api/v1/namespaces/prod/configmaps', {
        body: withCode({ metadata: { generateName: 'map-' } }, code),
        user: 'person',
      });
    expect(await underLoad('Before the partition', () => {})).toMatchObject(FLAWLESS);

    const heals = [installed.balancer.partition(), toApiServer.partition()];
    // Two rounds of calls that time out outlast the leader's lease.
    for (const round of [1, 2]) {
      const waiting = Promise.all([write(person.recoveryCodes[round]), expectOutage(api, traffic)]);
      const tally = await underLoad('What needs no webhook, in the partition', () => waiting, {
        mix: traffic.withoutWebhook,
      });
      expect(tally).toMatchObject(FLAWLESS);
      const [written] = await waiting;
      expect(written.text).toContain('failed calling webhook');
    }
    await api.createNamespaces('made-meanwhile');
    await putSource(api, 'acme-registry', 'second');
    const relabelled = await changeLabels(api);

    for (const heal of heals) heal();
    await eventually(async () => expect((await write(person.recoveryCodes[0])).status).toBe(201));
    const converge = () => untilCopied(api, 'acme-registry', 'second', ['made-meanwhile', 'prod'], 90_000);
    expect(await underLoad('After the partition', converge, { mix: [...mix, ...relabelled] })).toMatchObject(
      FLAWLESS,
    );
  }, 240_000);
});
