import { writeFileSync } from 'node:fs';
import { FLAWLESS } from '../rig/load.ts';
import { synthesize } from '../rig/manifests.ts';
import { eventually } from '../rig/processes.ts';
import { leaderAmong, putSource, untilCopied } from '../rig/pull-secrets.ts';
import { describeWith } from '../rig/suite.ts';
import { enrol, withCode } from '../rig/two-step.ts';
import { loopbackCertificate } from '../rig/webhook.ts';
import { FAULT_TOOLS, startCluster } from './rig/cluster.ts';
import { changeLabels, expectOutage, mixInOutage } from './rig/traffic.ts';

describeWith(FAULT_TOOLS, 'two replicas under load', () => {
  let api, installed, policy, traffic, mix, underLoad, stop;
  beforeAll(async () => ({ api, installed, policy, traffic, mix, underLoad, stop } = await startCluster()));
  afterAll(() => stop?.());

  test('a broken certificate is pushed: the last good one keeps serving', async () => {
    const tally = await underLoad('A broken certificate', async (more) => {
      for (const cert of ['not a certificate', (await loopbackCertificate()).cert]) {
        for (const webhook of installed.webhooks) {
          const complaints = () => webhook.logs().filter(({ level }) => level === 'error').length;
          const before = complaints();
          writeFileSync(webhook.folder.file('tls.crt'), cert);
          await eventually(() => expect(complaints()).toBeGreaterThan(before));
          expect((await webhook.request('/readyz', { agent: false })).status).toBe(200);
        }
        await more();
      }
    });
    expect(tally).toMatchObject(FLAWLESS);
  });

  test('a broken policy is pushed: synth refuses it, a pod given it never gets ready, and the others serve', async () => {
    const broken = policy.replace('allow:', 'alow:');
    const tally = await underLoad('A broken policy', async () => {
      expect(() => synthesize(broken)).toThrow('policy.yaml:3: images.alow');
      await expect(installed.addReplica({ policy: broken })).rejects.toThrow('policy.yaml:3: images.alow');
    });
    expect(tally).toMatchObject(FLAWLESS);
  });

  test('the API server restarts and the leader is killed: copies converge, and no spent code works again', async () => {
    const code = (await enrol(api, 'person')).code();
    const write = (name) => {
      const body = withCode({ metadata: { name } }, code);
      return api.request('POST', '/api/v1/namespaces/prod/configmaps', { body, user: 'person' });
    };
    await eventually(async () => expect((await write('first')).status).toBe(201));
    const namespaces = Array.from({ length: 40 }, (_, index) => `team-${index}`);

    let relabelled;
    async function restart() {
      const leader = await leaderAmong(installed.webhooks);
      await api.createNamespaces(...namespaces.slice(20));
      await putSource(api, 'acme-registry', 'second');
      await Promise.all([installed.stopReplica(leader), api.restart()]);
      relabelled = await changeLabels(api);
      await api.createNamespaces(...namespaces.slice(0, 20));
      await installed.addReplica();
      await untilCopied(api, 'acme-registry', 'second', namespaces, 90_000);
    }
    const tally = await underLoad('An API server restart', restart, { mix: mixInOutage(traffic) });
    expect(tally.wrong).toBe(0);
    const afterwards = await underLoad('After the restart', () => {}, { mix: [...mix, ...relabelled] });
    expect(afterwards).toMatchObject(FLAWLESS);
    expect(await write('second')).toMatchObject({ status: 403, text: expect.stringContaining('two-step') });
  });

  test('every replica is killed: compliant pods are all admitted, and no violating pod is', async () => {
    async function kill(more) {
      await installed.stopReplicas();
      await more(300);
    }
    const tally = await underLoad('Every replica killed', kill, { mix: mixInOutage(traffic) });
    expect(tally).toMatchObject({ wrong: 0, failed: { compliant: 0 } });
    await expectOutage(api, traffic);
  });
});
