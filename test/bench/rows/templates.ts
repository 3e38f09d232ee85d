/** The API server's CPU time to take up a policy with many sidecar templates, and how it grows with their number. */
import assert from 'node:assert/strict';
import {
  MUTATING_POLICY_FLAGS,
  isGatePolicy,
  prunePolicies,
  settlePolicies,
} from '../../rig/admission-policies.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { install } from '../../rig/install.ts';
import { pointedAt, setWebhooks, settle } from '../../rig/manifests.ts';
import { pod } from '../../rig/objects.ts';
import { eventually } from '../../rig/processes.ts';
import { CLUSTER_TOOLS } from '../../rig/suite.ts';
import { create } from '../creates.ts';
import { cpuSeconds, report, reportRatio } from '../measure.ts';
import { FEW_ROUNDS, isChosen } from '../options.ts';
import { allowlistOf } from '../scenarios.ts';

export const tools = CLUSTER_TOOLS;

/** With fewer templates, the time is lost in the noise. */
const [FEW, MANY] = [50, 150];
const SCENARIOS = [
  { title: 'by the webhook', settings: {} },
  { title: 'with mutatingPolicies', settings: { mutatingPolicies: 'v1beta1' } },
];

export async function run() {
  const api = await startApiServer({ flags: MUTATING_POLICY_FLAGS });
  try {
    for (const { title, settings } of SCENARIOS.filter(isChosen)) {
      const [few, many] = [await measure(api, FEW, settings), await measure(api, MANY, settings)];
      report(`${FEW} templates, ${title}: API server CPU time`, few, 's', { atMost: 1 });
      const each = (figures, count) => figures.map((seconds) => (1000 * seconds) / count);
      const what = `${MANY} templates, ${title}: time for each, over that among ${FEW}`;
      reportRatio(what, each(many, MANY), each(few, FEW), 'ms', { atMost: 1.5 });
    }
  } finally {
    await api.stop();
  }
}

function policyWith(names: string[]) {
  const templateFor = (name) => ({
    selector: { matchLabels: { sidecar: name } },
    containers: [{ name, image: `gcr.io/acme/${name}:2`, volumeMounts: [{ name, mountPath: '/data' }] }],
    volumes: [{ name, emptyDir: {} }],
    volumeMounts: [{ name, mountPath: `/var/run/${name}` }],
    env: [{ name: `${name.toUpperCase()}_SOCKET`, value: `/var/run/${name}/socket` }],
  });
  const sidecars = Object.fromEntries(names.map((name) => [name, templateFor(name)]));
  return JSON.stringify({ ...allowlistOf(), sidecars });
}

/**
 * From no admission objects until each template has been injected once, since the API server compiles a condition when
 * it first needs it. The time of the same waiting and the same requests with nothing new is taken off.
 */
async function measure(api, count, settings) {
  const names = Array.from({ length: count }, (_, index) => `agent${index}`);
  const installed = await install(api, policyWith(names), { settings, direct: true });
  const configurations = pointedAt(installed.objects, installed.webhooks[0].url, installed.tls.ca);
  const policies = installed.objects.filter(isGatePolicy);

  async function cpuUntilInjected(change) {
    const before = cpuSeconds(api.server.child.pid);
    await change();
    await settlePolicies(api);
    for (const name of names) {
      const asking = pod('gcr.io/acme/web:1', {}, { labels: { sidecar: name } });
      await eventually(async () =>
        assert.match((await create(api, 'default', asking)).text, RegExp(`/${name}:2`)),
      );
    }
    return cpuSeconds(api.server.child.pid) - before;
  }

  try {
    // A note would say that the policy is too large for CEL, and that the API server was spared part of it.
    assert.deepEqual(installed.notes, []);
    const figures = [];
    while (figures.length < FEW_ROUNDS) {
      await setWebhooks(api, []);
      await prunePolicies(api, policies);
      const changed = await cpuUntilInjected(async () => {
        for (const policy of policies) await api.call('POST', collectionOf(policy), policy);
        await setWebhooks(api, configurations);
      });
      figures.push(changed - (await cpuUntilInjected(() => settle(api))));
    }
    return figures;
  } finally {
    await installed.stop();
  }
}

function collectionOf({ apiVersion, kind }) {
  return `/apis/${apiVersion}/${kind.toLowerCase().replace(/y$/, 'ie')}s`;
}
