/**
 * The median latency that each contender adds to a Pod create, through a real API server. All are installed at once,
 * each for a namespace of its own. Creates are dry runs, which pass through admission and leave etcd's noise out.
 */
import assert from 'node:assert/strict';
import { startApiServer } from '../../rig/api-server.ts';
import { install } from '../../rig/install.ts';
import { setWebhooks } from '../../rig/manifests.ts';
import { eventually } from '../../rig/processes.ts';
import { CLUSTER_TOOLS } from '../../rig/suite.ts';
import { interleave, median, reportRatio, timed } from '../measure.ts';
import { entryFor, startGo, startPepr, vapFor } from '../peers.ts';
import { SCENARIOS, patternsOf, podOf, policyOf } from '../scenarios.ts';

export const tools = [...CLUSTER_TOOLS, 'go'];

const ROUNDS = 5;
const PEERS = ['vap', 'go', 'pepr', 'go-pair'];

export async function run() {
  const api = await startApiServer();
  try {
    await api.createNamespaces('none', 'empty', 'ours', ...PEERS);
    for (const scenario of SCENARIOS) await measure(api, scenario);
  } finally {
    await api.stop();
  }
}

async function measure(api, scenario) {
  const patterns = patternsOf(scenario);
  const [go, pepr] = [await startGo(patterns), await startPepr(api, patterns)];
  const installed = await install(api, policyOf(scenario, ['none', 'empty', ...PEERS]), { direct: true });
  try {
    const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'peers' } };
    // The least that any gate can cost: the API server converts the object, and the condition reads none of it.
    const empty = { ...entryFor(go, 'empty'), matchConditions: [{ name: 'never', expression: 'false' }] };
    const validating = [entryFor(go, 'go'), entryFor(pepr, 'pepr'), entryFor(go, 'go-pair'), empty];
    await api.apply(vapFor(patterns, 'vap'));
    const configurations = [
      { ...common, kind: 'ValidatingWebhookConfiguration', webhooks: validating },
      { ...common, kind: 'MutatingWebhookConfiguration', webhooks: [entryFor(go, 'go-pair')] },
    ];
    await setWebhooks(api, configurations, 'peers');
    await checkVerdicts(api, scenario);

    const contender = (namespace, object = podOf(scenario)) => {
      const body = Buffer.from(JSON.stringify(object));
      return () => timed(async () => assert.equal((await create(api, namespace, body)).status, 201));
    };
    const names = ['none', 'empty', 'ours', 'vap', 'go', 'pepr', ...(scenario.everything ? ['go-pair'] : [])];
    const contenders = Object.fromEntries(names.map((name) => [name, contender(name)]));
    if (scenario.everything)
      contenders.injected = contender('ours', podOf(scenario, undefined, { logs: 'ship' }));

    const rounds = [];
    for (let round = 0; round <= ROUNDS; round++) rounds.push(await mediansOf(contenders, scenario));
    // The first round only warms up.
    const added = (name) => rounds.slice(1).map((medians) => 1000 * (medians[name] - medians.none));
    const compare = (title, ours, theirs, atMost) =>
      reportRatio(`${scenario.title}: ${title}`, added(ours), added(theirs), 'µs', atMost && { atMost });
    compare('added latency over VAP', 'ours', 'vap', 1 / 2);
    compare('added latency over minimal Go', 'ours', 'go', 1 / 3);
    compare('added latency over Pepr', 'ours', 'pepr', 1 / 6);
    compare('added latency over one empty condition', 'ours', 'empty', undefined);
    if (scenario.everything) {
      compare('an untouched pod over the Go pair', 'ours', 'go-pair', 1 / 3);
      compare('an injected pod over the Go pair', 'injected', 'go-pair', undefined);
    }
  } finally {
    await Promise.all([installed.stop(), go.stop(), pepr.stop()]);
  }
}

function create(api, namespace, body) {
  return api.request('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, { body });
}

async function checkVerdicts(api, scenario) {
  const untrusted = podOf(scenario, 'evil.example/acme');
  assert.equal((await create(api, 'none', untrusted)).status, 201);
  for (const namespace of ['ours', ...PEERS]) {
    await eventually(async () => {
      assert.match((await create(api, namespace, untrusted)).text, /denied/);
      assert.equal((await create(api, namespace, podOf(scenario))).status, 201);
    });
  }
  if (scenario.everything) {
    const { spec } = (await create(api, 'ours', podOf(scenario, undefined, { logs: 'ship' }))).json();
    assert.equal(spec.initContainers[0].name, 'shipper');
  }
}

/** Each client changes contender at each request, so that all of them meet the same load. */
async function mediansOf(contenders, { clients, bytes, containers }) {
  const turns = clients > 1 ? 16 : bytes > 100_000 ? 12 : containers > 1 ? 200 : 480;
  const all = await Promise.all(Array.from({ length: clients }, () => interleave(turns, contenders)));
  return Object.fromEntries(
    Object.keys(contenders).map((name) => [name, median(all.flatMap((figures) => figures[name]))]),
  );
}
