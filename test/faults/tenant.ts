/** Objects as large and as oddly shaped as a real API server lets through to a webhook, against every feature. */
import { PREFIX } from '../../app/kubernetes/names.ts';
import { residentMiB } from '../bench/measure.ts';
import { memoryLimit, whyNoCgroup } from '../rig/cgroup.ts';
import { FLAWLESS } from '../rig/load.ts';
import { collectionOf, crdFor, pod, workload } from '../rig/objects.ts';
import { eventually } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';
import { enrol, withCode } from '../rig/two-step.ts';
import { FAULT_TOOLS, startCluster } from './rig/cluster.ts';
import { copyOf } from './rig/registries.ts';

const MB = 1_000_000;
const list = (length, make) => Array.from({ length }, (_, index) => make(index));
const containers = (count, image) => list(count, (index) => ({ name: `c${index}`, image: image(index) }));
/** A pod that gets a sidecar, a mirror and a pull secret. */
const changed = (spec, metadata = {}) =>
  pod(['hub.example/web:1', 'registry.acme.example/web:1'], spec, { labels: { logs: 'ship' }, ...metadata });
const withContainer = (fields) => ({ containers: [{ name: 'app', image: 'hub.example/web:1', ...fields }] });
/** As text, because JSON.stringify cannot nest so deep. */
const widget = (json) =>
  JSON.stringify(
    withCode(
      { apiVersion: 'test.example/v1', kind: 'Widget', metadata: { name: 'odd' }, spec: 'HERE' },
      '000000',
    ),
  ).replace('"HERE"', json);

for (const mutatingPolicies of ['off', 'v1beta1']) {
  describeWith(
    FAULT_TOOLS,
    `a tenant's largest and oddest objects (mutatingPolicies: ${mutatingPolicies})`,
    () => testWith(mutatingPolicies),
  );
}

function testWith(mutatingPolicies) {
  let cluster, api, webhook, cgroup;
  beforeAll(async () => {
    cluster = await startCluster({ replicas: 0, mutatingPolicies });
    api = cluster.api;
    cgroup = whyNoCgroup ? undefined : memoryLimit(cluster.limitMiB);
    webhook = await cluster.installed.addReplica({ launcher: cgroup?.launcher });
    await api.apply([crdFor('test.example', 'Widget', { 'x-kubernetes-preserve-unknown-fields': true })]);
    await eventually(() => api.call('GET', '/apis/test.example/v1/widgets'));
  });
  afterAll(async () => {
    if (cgroup) process.stderr.write(`Peak MiB: ${Math.round(cgroup.peakMiB())} charged\n`);
    await cluster?.stop().finally(cgroup?.remove);
  });

  /** Other tenants' requests, one of which is too large to count as an ordinary review. */
  const mix = () => [
    ...cluster.mix,
    {
      kind: 'changed',
      make: () => changed(withContainer({ args: ['x'.repeat(70_000)] })),
      change: '"shipper"',
    },
  ];

  /** Sends `copies` at once. Each answer must match `expected`, and the replica must stay well. */
  async function submit(title, path, body, expected, copies = 3) {
    let answers;
    const send = async () => {
      answers = await Promise.all(list(copies, () => api.request('POST', path, { body, user: 'tenant' })));
    };
    const tally = await cluster.underLoad(title, send, { mix: mix() });
    expect(webhook.child.exitCode ?? webhook.child.signalCode).toBeNull();
    expect(tally).toMatchObject(FLAWLESS);
    expect(webhook.logs().filter(({ level }) => level === 'error')).toEqual([]);
    const peak = process.platform === 'linux' ? residentMiB(webhook.child.pid, 'VmHWM') : 0;
    expect(peak).toBeLessThan(cluster.limitMiB);
    for (const { status, text, warnings } of answers) {
      expect(`${status} ${warnings.join()} ${status === 201 ? '' : text.slice(0, 1000)}`).toMatch(expected);
    }
  }

  /** The limits are the webhook's. With mutating policies, these pods never reach it. */
  const overTheLimit = (cause) => (mutatingPolicies === 'off' ? cause : /^201/);
  const host = () => cluster.registries.host;
  const withCopies = (image) => changed({ containers: containers(500, () => copyOf(`${host()}/${image}`)) });
  test.each([
    [
      '30,000 containers with no image',
      () => changed({ containers: list(30_000, () => ({ name: 'a' })) }),
      /^403 .*containers/,
    ],
    [
      'as many containers as the limit allows',
      () => changed({ containers: containers(990, (index) => `hub.example/web:${index}`) }),
      /^201/,
    ],
    [
      '5,000 image volumes',
      () =>
        changed({
          volumes: list(5000, (index) => ({
            name: `v${index}`,
            image: { reference: `hub.example/m${index}` },
          })),
        }),
      /^403/,
    ],
    [
      '20,000 variables behind an injected init container',
      () =>
        changed({
          initContainers: [
            { name: 'setup', image: 'nginx:1', env: list(20_000, (index) => ({ name: `V${index}` })) },
          ],
        }),
      /^201/,
    ],
    [
      '40,000 pull secrets',
      () => changed({ imagePullSecrets: list(40_000, (index) => ({ name: `s${index}` })) }),
      /^201/,
    ],
    [
      '40,000 labels',
      () =>
        changed(
          {},
          { labels: { logs: 'ship', ...Object.fromEntries(list(40_000, (index) => [`l${index}`, ''])) } },
        ),
      /^201/,
    ],
    ['280,000 arguments', () => changed(withContainer({ args: list(280_000, () => '') })), /^201/],
    [
      '320,000 arguments',
      () => changed(withContainer({ args: list(320_000, () => '') })),
      overTheLimit('more than 300000 values'),
    ],
    [
      'a million characters that JSON escapes',
      () => changed(withContainer({ args: [`€${'<'.repeat(MB)}`] })),
      /^201/,
    ],
    [
      '1.3 million characters that JSON escapes',
      () => changed(withContainer({ args: ['<'.repeat(1.3 * MB)] })),
      overTheLimit('7 MiB'),
    ],
    ['an image name of 3 MB', () => pod(`hub.example/${'a/'.repeat(1.5 * MB)}a`), /^403/],
    [
      'a container name of 3 MB',
      () => changed({ containers: [{ name: 'n'.repeat(3 * MB), image: 'hub.example/web:1' }] }),
      /^4/,
    ],
    ['500 images to pin', () => withCopies('pinned/web:good'), /^(201|403)/],
    ['500 unsigned images', () => withCopies('signed/web:unsigned'), /^403/],
    ['500 images with an attestation to verify', () => withCopies('attested/web:good'), /^(201|403)/],
    [
      'a Deployment of 5,000 untrusted containers',
      () =>
        workload(
          'Deployment',
          list(5000, (index) => `evil.test/${index}`),
        ),
      /^4/,
    ],
  ])('%s', (title, make, expected) => {
    const body = make();
    return submit(title, `${collectionOf(body, 'tenant')}?dryRun=All`, body, expected);
  });

  test.each([
    ['a million objects', `[${'{},'.repeat(MB - 1000)}{}]`],
    ['lists nested a million deep', '['.repeat(1.4 * MB) + ']'.repeat(1.4 * MB)],
    ['lists nested 50,000 deep', '['.repeat(50_000) + ']'.repeat(50_000)],
  ])('%s inside the annotations that the webhook parses', async (title, json) => {
    const record = changed({}, { annotations: { [`${PREFIX}original-images`]: `{"a":${json}}` } });
    await submit(title, `${collectionOf(record, 'tenant')}?dryRun=All`, record, /^201/);
    const applied = JSON.stringify(withCode({ spec: 'HERE' }, '000000')).replace('"HERE"', json);
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': applied };
    const body = withCode(pod('nginx:1', {}, { annotations }), '000000');
    await submit(
      title,
      `${collectionOf(body, 'tenant')}?dryRun=All`,
      body,
      /^403 .*last-applied-configuration must be/,
    );
  });

  test('many long warnings', () => {
    const body = pod(list(900, (index) => `evil.test/${'x'.repeat(200)}/${index}`));
    return submit(
      'Many long warnings',
      `${collectionOf(body, 'sandbox')}?dryRun=All`,
      body,
      /^201 .*evil.test/,
    );
  });

  test('large pods that wait for a slow registry are sent again by the API server, and all get in', async () => {
    const body = changed({
      containers: [{ name: 'app', image: `${host()}/pinned/web/slow:good`, args: list(100_000, () => '') }],
    });
    await submit('A slow registry', `${collectionOf(body, 'tenant')}?dryRun=All`, body, /^201/, 8);
    expect(await webhook.metrics()).toContain('bad_requests_total{code="429"}');
  });

  test.each([
    ['lists nested 9,000 deep', () => `{"a":${'['.repeat(9000)}${']'.repeat(9000)}}`],
    ['maps nested 2,000 deep', () => `${`{"${'k'.repeat(100)}":`.repeat(2000)}1${'}'.repeat(2000)}`],
    ['280,000 items', () => `{"a":[${list(280_000, () => 1)}]}`],
    ['140,000 keys', () => `{"a":[{${list(140_000, (index) => `"${index.toString(36)}":{}`)}}]}`],
  ])('a custom resource of %s, with a one-time code', async (title, spec) => {
    await enrol(api, 'tenant');
    await submit(
      title,
      '/apis/test.example/v1/namespaces/prod/widgets',
      widget(spec()),
      /^403 .*code is wrong/,
    );
  });
}
