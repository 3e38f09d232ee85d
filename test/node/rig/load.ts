/** The policy and the requests with which the suites on real pods load the webhook. */
import { attempt, FLAWLESS, underLoad, type Case } from '../../rig/load.ts';
import { pod, workload } from '../../rig/objects.ts';
import { eventually } from '../../rig/processes.ts';
import { SHIPPER } from './product.ts';

/** It allows `registry`, which a test may change, and gives pods in `shop` a sidecar. */
export function policyAllowing(registry: string): string {
  return `
images: { allow: [docker.io/library, ${registry}] }
annotate: true
sidecars:
  shipper: { namespaces: [shop], containers: [${JSON.stringify(SHIPPER)}] }
`;
}

const PODS: Case[] = [
  { kind: 'compliant', make: () => pod('nginx') },
  {
    kind: 'changed',
    make: () => pod('nginx'),
    namespace: 'shop',
    change: '"initContainers":[{"name":"shipper"',
  },
  { kind: 'violating', make: () => pod('evil.example/app') },
  { kind: 'undecided', make: () => pod('quay.io/acme/app') },
];
const MIX: Case[] = [
  ...PODS,
  { kind: 'changed', make: () => workload('Deployment', 'nginx'), change: '/status":"mutated"' },
];

/** The pause leaves processor time for the pods that must start meanwhile. */
const load = (cluster, mix, fault) =>
  underLoad(cluster, mix, expect.getState().currentTestName, fault, { clients: 5, pauseMs: 25 });

/** Waits until each case gets its right verdict. */
export function answersRightly(cluster, timeoutMs = undefined) {
  return eventually(async () => {
    const all = await Promise.all(MIX.map((one) => attempt(cluster, one)));
    expect(all.filter(({ outcome }) => outcome !== 'right')).toEqual([]);
  }, timeoutMs);
}

export async function losesNothing(cluster, change) {
  expect(await load(cluster, MIX, change)).toMatchObject(FLAWLESS);
}

/** Requests may fail meanwhile, and a Deployment may go unmarked, since that entry fails open. */
export async function admitsNothingWrongly(cluster, outage) {
  const tally = await load(cluster, PODS, outage);
  expect(tally.wrong).toBe(0);
  expect(tally.failed.changed).toBeGreaterThan(0);
  return tally;
}
