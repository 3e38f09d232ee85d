import { App } from 'cdk8s';
import { addCharts } from '../../infra/charts.ts';
import { parseInstallation } from '../../infra/installation.ts';
import { isMutatingPolicy, prunePolicies } from '../rig/admission-policies.ts';
import { FLAWLESS, attempt, underLoad } from '../rig/load.ts';
import { isWebhookConfiguration, pointedAt, setWebhooks } from '../rig/manifests.ts';
import { pod } from '../rig/objects.ts';
import { cli, eventually } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';
import { enrol, withCode } from '../rig/two-step.ts';
import { FAULT_TOOLS, startCluster } from './rig/cluster.ts';

/** A new CA bundle also moves two-step's hidden path. */
function manifestsFor(policy, mutatingPolicies) {
  const app = new App();
  const settings = JSON.stringify({ image: 'registry.example/it:1', mutatingPolicies });
  addCharts(app, { ...parseInstallation(policy, settings), caBundle: btoa('rotated') });
  return app.charts.flatMap((chart) => chart.toJson());
}

for (const mutatingPolicies of ['off', 'v1beta1']) {
  describeWith(FAULT_TOOLS, `two API servers on one etcd (mutatingPolicies: ${mutatingPolicies})`, () =>
    testWith(mutatingPolicies),
  );
}

function testWith(mutatingPolicies) {
  let cluster, api, second, person;
  const write = (server, code) =>
    server.request('POST', '/api/v1/namespaces/prod/configmaps', {
      body: withCode({ metadata: { generateName: 'map-' } }, code),
      user: 'person',
    });
  beforeAll(async () => {
    cluster = await startCluster({ mutatingPolicies });
    api = cluster.api;
    second = await api.addServer();
    person = await enrol(api, 'person');
  });
  afterAll(() => cluster?.stop());

  test('a code that is sent to both at once admits one write', async () => {
    const answers = await Promise.all([api, second].map((server) => write(server, person.recoveryCodes[0])));
    expect(answers.map(({ status }) => status).sort()).toEqual([201, 403]);
  });

  test('while a change rolls out and one of them lags, no request fails and none gets a wrong verdict', async () => {
    const { installed } = cluster;
    const policy = cluster.policy
      .replace('allow: [docker.io/library,', 'allow: [docker.io/library, quay.io/new,')
      .replace('mirrors: {', 'mirrors: { old.example: quay.io/old,');
    const objects = manifestsFor(policy, mutatingPolicies);
    const newlyAllowed = (tag) => pod(`quay.io/new/web:${tag}`);
    const mix = [
      ...cluster.mix,
      { kind: 'undecided', make: newlyAllowed, denial: 'quay.io/new' },
      // Both policies deny it: the old one by this name, and the new one by its mirror's.
      { kind: 'violating', make: (tag) => pod(`old.example/web:${tag}`) },
      { kind: 'compliant', make: (tag) => pod(`nginx:${tag}`), namespace: 'prod', user: 'person' },
    ];
    const env = { KUBECONFIG: api.kubeconfig('person') };
    expect((await cli(['unlock'], { input: person.code(), env })).code).toBe(0);

    async function rollOut(more) {
      await api.apply(
        objects.filter((object) => !isWebhookConfiguration(object) && !isMutatingPolicy(object)),
      );
      for (const old of [...installed.webhooks]) {
        await installed.addReplica({ policy });
        await installed.stopReplica(old, 'SIGTERM');
      }
      await more();
      // The requests that wait at the paused server then race with its watch of the configurations.
      second.server.child.kill('SIGSTOP');
      try {
        if (mutatingPolicies !== 'off') await api.apply(objects.filter(isMutatingPolicy));
        await setWebhooks(api, pointedAt(objects, installed.balancer.url, installed.tls.ca));
      } finally {
        second.server.child.kill('SIGCONT');
      }
      await more();
      const names = objects.map(({ metadata }) => metadata.name);
      await prunePolicies(
        api,
        installed.objects.filter(({ metadata }) => !names.includes(metadata.name)),
      );
    }
    let onFirst;
    const onSecond = await underLoad(second, mix, 'A rollout, at the second API server', async () => {
      onFirst = await underLoad(api, mix, 'A rollout, at the first API server', rollOut);
    });
    expect([onFirst, onSecond]).toMatchObject([FLAWLESS, FLAWLESS]);

    await installed.stopReplicas();
    for (const server of [api, second]) {
      const one = { kind: 'compliant', make: newlyAllowed };
      await eventually(async () => expect((await attempt(server, one)).outcome).toBe('right'));
    }
  });
}
