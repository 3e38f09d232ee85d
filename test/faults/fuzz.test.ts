import { Agent } from 'node:https';
import fc from 'fast-check';
import { ODD_IMAGES } from '../app/gate/generated.ts';
import { FLAWLESS } from '../rig/load.ts';
import { pod, reviewOf, workload } from '../rig/objects.ts';
import { SEED } from '../rig/seed.ts';
import { describeWith } from '../rig/suite.ts';
import { FAULT_TOOLS, startCluster } from './rig/cluster.ts';

/** `npm run test:faults` sets it to 100,000. */
const REVIEWS = globalThis.FUZZED_REVIEWS ?? 10_000;
const BAD = 'evil.test/web:1';

const spec = {
  initContainers: [{ name: 'setup', image: 'nginx' }],
  volumes: [{ name: 'model', image: { reference: 'hub.example/m' } }],
};
const metadata = { labels: { logs: 'ship' }, annotations: { owner: 'shop' } };
const ORIGINALS = ['Pod', 'Deployment', 'CronJob'].flatMap((kind) => [
  reviewOf(workload(kind, ['registry.acme.example/web', BAD], spec, metadata), { uid: 'u' }),
  reviewOf(workload(kind, BAD), { uid: 'u', oldObject: workload(kind, 'nginx') }),
  reviewOf(pod('nginx', { ephemeralContainers: [{ name: 'debug', image: BAD }] }), { uid: 'u' }),
]);
const VALUES = [
  null,
  [],
  {},
  [null],
  [[]],
  0,
  true,
  '',
  '__proto__',
  ...ODD_IMAGES.slice(0, 40),
  ...fc.sample(fc.jsonValue({ maxDepth: 2 }), { seed: SEED, numRuns: 60 }),
];

/** Replaces, removes, wraps or renames up to three nodes, and now and then damages the text. */
function mutated(pick) {
  const review = structuredClone(pick(ORIGINALS));
  for (let count = pick([1, 1, 2, 3]); count > 0; count--) {
    const places = [];
    JSON.stringify(review, function (key, value) {
      if (key) places.push([this, key]);
      return value;
    });
    const [parent, key] = pick(places);
    const value = parent[key];
    pick([
      () => (parent[key] = structuredClone(pick(VALUES))),
      () => (parent[key] = structuredClone(pick(VALUES))),
      () => delete parent[key],
      () => (parent[key] = [value]),
      () =>
        Object.defineProperty(parent, pick(['__proto__', 'constructor', 'toString']), {
          value: structuredClone(value),
          enumerable: true,
          configurable: true,
          writable: true,
        }),
    ])();
  }
  const text = JSON.stringify(review);
  const at = pick(text.length);
  return pick(20) > 0 ? text : text.slice(0, at) + pick(['', '"', '\0', '}']) + text.slice(at + 1);
}

/** A mutated review may name a namespace that does not exist. */
const isBug = /could not be checked: (?!the labels of namespace)/;

/** Written apart from the product: whether this is still a request that brings the untrusted image. */
function bringsBadImage(text) {
  const { operation, kind, object, oldObject } = JSON.parse(text).request;
  const podOf = {
    '/Pod': () => object?.spec,
    'apps/Deployment': () => object?.spec?.template?.spec,
    'batch/CronJob': () => object?.spec?.jobTemplate?.spec?.template?.spec,
  }[JSON.stringify(`${typeof kind.group === 'string' ? kind.group : ''}/${kind.kind}`).slice(1, -1)];
  const containers = [podOf?.()?.containers, podOf?.()?.ephemeralContainers].flat();
  const had = JSON.stringify(oldObject ?? null).includes(BAD);
  return (
    ['CREATE', 'UPDATE'].includes(operation) &&
    !had &&
    containers.some((container) => container?.image === BAD)
  );
}

describeWith(FAULT_TOOLS, 'mutated reviews', () => {
  test(`${REVIEWS} cause no crash and no 5xx, and admit no disallowed image`, async () => {
    const { installed, underLoad, stop } = await startCluster();
    const [webhook] = installed.webhooks;
    const agent = new Agent({ keepAlive: true, ca: webhook.tls.ca });
    let state = SEED;
    const pick = (from) => {
      state = (state * 48_271) % 2_147_483_647;
      return Array.isArray(from) ? from[state % from.length] : state % from;
    };
    const seen = { sent: 0, refused: 0, denied: 0, allowed: 0, faults: [] };

    async function client() {
      while (seen.sent < REVIEWS) {
        const path = seen.sent++ % 4 ? '/validate' : '/mutate';
        const body = mutated(pick);
        const { status, text } = await webhook.request(path, { body, agent });
        const outcome = status === 400 ? 'refused' : text.includes('"allowed":true') ? 'allowed' : 'denied';
        seen[outcome]++;
        const admitted = outcome === 'allowed' && path === '/validate' && bringsBadImage(body);
        if (admitted || ![200, 400].includes(status) || isBug.test(text)) seen.faults.push({ body, text });
      }
    }
    try {
      const fuzz = () => Promise.all(Array.from({ length: 16 }, client));
      expect(await underLoad('Mutated reviews', fuzz, { pauseMs: 100 })).toMatchObject(FLAWLESS);
      process.stderr.write(`${JSON.stringify({ ...seen, faults: seen.faults.length })}\n`);
      expect(seen.faults.slice(0, 3)).toEqual([]);
      expect(Math.min(seen.refused, seen.denied, seen.allowed)).toBeGreaterThan(REVIEWS / 50);
    } finally {
      agent.destroy();
      await stop();
    }
  }, 600_000);
});
