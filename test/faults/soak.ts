import { setTimeout as sleep } from 'node:timers/promises';
import { LAST_ANSWERS_KEPT } from '../../app/registry/client.ts';
import { residentMiB } from '../bench/measure.ts';
import { FLAWLESS, unexpectedAnswers } from '../rig/load.ts';
import { pod, reviewOf } from '../rig/objects.ts';
import { ROOT, eventually } from '../rig/processes.ts';
import { putSource, secretPath } from '../rig/pull-secrets.ts';
import { describeWith } from '../rig/suite.ts';
import { FAULT_TOOLS, startCluster } from './rig/cluster.ts';
import { NAMESPACES } from './rig/policy.ts';
import { copyOf } from './rig/registries.ts';
import { REQUIRED_SIDECAR } from './rig/traffic.ts';

const MINUTES = Number(process.env.SOAK_MINUTES ?? 20);
/** From the end of the first quarter, which is spent warming up, to the end of the last. */
const MAX_GROWTH_MIB = 3;
const IMAGES_PER_POD = 10;

/** The least of a few samples, because the requests under way hold memory too. */
async function liveMiB({ child, seen }) {
  const samples = () => [...seen.stderr.matchAll(/^live bytes: (\d+)\n/gm)];
  let least = Infinity;
  for (let count = 0; count < 3; count++) {
    await sleep(500);
    const before = samples().length;
    child.kill('SIGUSR2');
    least = Math.min(least, await eventually(() => samples()[before][1] / 2 ** 20));
  }
  return least;
}

describeWith(FAULT_TOOLS, `a soak of ${MINUTES} minutes`, () => {
  let api, installed, registries, mix, limitMiB, underLoad, stop;
  beforeAll(async () => {
    const env = { NODE_OPTIONS: `--import=${ROOT}test/faults/rig/heap-probe.js` };
    ({ api, installed, registries, mix, limitMiB, underLoad, stop } = await startCluster({ env }));
  });
  afterAll(() => stop?.());
  const done = { imagesPerReplica: 0, namespaces: 0, passwords: 0 };

  /** The API server keeps its connections, and so may hardly call one of the replicas. */
  async function showMixToEachReplica() {
    for (const { make, namespace = 'default' } of mix) {
      for (const route of ['/mutate', '/validate']) {
        await Promise.all(
          installed.webhooks.map(({ review }) => review(route, reviewOf(make(0), { namespace }))),
        );
      }
    }
  }

  /** Has each replica pin and verify images that it has never seen. */
  async function verifyNewImages() {
    const images = Array.from({ length: IMAGES_PER_POD }, () => copyOf(`${registries.host}/signed/web:good`));
    const answers = await Promise.all(
      installed.webhooks.map(({ review }) => review('/mutate', reviewOf(pod(images)))),
    );
    expect(answers).toMatchObject(answers.map(() => ({ allowed: true })));
    done.imagesPerReplica += IMAGES_PER_POD;
  }

  /** A namespace comes, has a pod that depends on its labels, and goes. No controller runs, so this empties it too. */
  async function useNewNamespace() {
    const name = `short-lived-${done.namespaces++}`;
    await api.call('POST', '/api/v1/namespaces', { metadata: { name, labels: NAMESPACES.default } });
    expect(await unexpectedAnswers(api, [{ ...REQUIRED_SIDECAR, namespace: name }])).toEqual([]);
    await api.call('DELETE', `/api/v1/namespaces/${name}`);
    await api.call('DELETE', secretPath(name));
    await api.call('PUT', `/api/v1/namespaces/${name}/finalize`, { metadata: { name }, spec: {} });
  }

  const changePassword = () => putSource(api, 'acme-registry', `password-${done.passwords++}`);

  /** Resolves to each replica's live memory at the end. */
  async function quarter() {
    const end = Date.now() + (MINUTES * 60_000) / 4;
    async function repeat(step, pauseMs) {
      for (; Date.now() < end; await sleep(pauseMs)) await step();
    }
    await Promise.all([
      repeat(verifyNewImages, 1000),
      repeat(useNewNamespace, 50),
      repeat(changePassword, 5000),
    ]);
    return Promise.all(installed.webhooks.map(liveMiB));
  }

  test(
    "leaks no memory, and stays under the pod's limit",
    async () => {
      // A library that loads late, or a cache that is still filling, would look like a leak.
      for (let round = 0; round < 10; round++) await showMixToEachReplica();
      while (done.imagesPerReplica < LAST_ANSWERS_KEPT) await verifyNewImages();
      const quarters = [];
      const tally = await underLoad('The soak', async () => {
        while (quarters.length < 4) quarters.push(await quarter());
      });
      const logins = Object.values(registries.clouds.loginsUsed).map(({ size }) => size);
      process.stderr.write(`Besides: ${JSON.stringify({ ...done, logins })}\n`);
      const replicas = installed.webhooks.map(({ child }, index) => {
        const live = quarters.map((all) => all[index]);
        const peak = residentMiB(child.pid, 'VmHWM');
        const shown = live.map((value) => value.toFixed(1)).join(', ');
        process.stderr.write(`Live MiB after each quarter: ${shown}. Peak resident: ${Math.round(peak)}\n`);
        return { growth: live[3] - live[0], peak };
      });

      expect(tally).toMatchObject(FLAWLESS);
      // More than each replica's first, so they were renewed.
      expect(Math.min(...logins)).toBeGreaterThan(replicas.length);
      for (const { growth, peak } of replicas) {
        expect(growth).toBeLessThan(MAX_GROWTH_MIB);
        expect(peak).toBeLessThan(limitMiB);
      }
    },
    (MINUTES + 15) * 60_000,
  );
});
