import fc from 'fast-check';
import { startApiServer } from '../../rig/api-server.ts';
import { install } from '../../rig/install.ts';
import { collectionOf, pod, verdictOn, workload } from '../../rig/objects.ts';
import { SEED } from '../../rig/seed.ts';
import { CLUSTER_TOOLS, describeWith } from '../../rig/suite.ts';
import { unsignedRegistry } from '../registry/fixtures.ts';
import {
  LABELS_BY_NAMESPACE,
  deniedSourcePolicies,
  estatePolicies,
  estateRequests,
  pinningPolicies,
} from './estate.ts';

const GROUPS = { admin: ['system:masters'], oncall: ['system:masters', 'oncall'] };

describeWith(CLUSTER_TOOLS, 'namespaces by name, glob and label', () => {
  let api, installed;
  const addNamespace = (name, labels) =>
    api.call('POST', '/api/v1/namespaces', { metadata: { name, labels } });
  const create = (object, namespace = object.metadata.namespace, user = 'admin') =>
    api.request('POST', `${collectionOf(object, namespace)}?dryRun=All`, { body: object, user });
  beforeAll(async () => {
    api = await startApiServer({ users: { oncall: GROUPS.oncall } });
    for (const [name, labels] of Object.entries(LABELS_BY_NAMESPACE)) await addNamespace(name, labels);
    const volumes = Array.from({ length: 501 }, (_, index) => ({ name: `v${index}`, emptyDir: {} }));
    const large = workload('Deployment', 'ghcr.example/acme/ops/web', { volumes }, { name: 'large' });
    await api.call('POST', collectionOf(large, 'shop'), large);
  });
  afterEach(() => installed?.stop());
  afterAll(() => api?.stop());

  const seen = { allowed: 0, warned: 0, denied: 0, deniedByLabels: 0, deniedAsWritten: 0, withPinning: 0 };
  const policies = [
    ...fc.sample(estatePolicies, { seed: SEED, numRuns: Number(process.env.RUNS ?? 6) }),
    ...fc.sample(deniedSourcePolicies, { seed: SEED, numRuns: Number(process.env.RUNS ?? 2) }),
  ];
  test.each(policies.map((policy, index) => [index, JSON.stringify(policy)]))(
    'the API server agrees with the rules on generated policy %i, with the webhook up and down',
    async (index, policy) => {
      const requests = fc.sample(estateRequests, { seed: SEED + index, numRuns: 120 });
      const labelsOf = (name) => LABELS_BY_NAMESPACE[name];
      const verdicts = await Promise.all(
        requests.map(({ object, user }) =>
          verdictOn(policy, object, { userInfo: { username: user, groups: GROUPS[user] } }, { labelsOf }),
        ),
      );
      const answers = () => Promise.all(requests.map(({ object, user }) => create(object, undefined, user)));
      installed = await install(api, policy);
      expect(installed.notes.join()).not.toContain('too large');
      const up = await answers();
      await installed.stopReplicas();
      const down = await answers();

      for (const [at, request] of requests.entries()) {
        const modes = verdicts[at].findings.map(({ mode }) => mode);
        const [denied, warned] = [modes.includes('enforce'), modes.includes('warn')];
        const given = { policy, request: JSON.stringify(request) };
        expect({ ...given, status: up[at].status, warned: up[at].warnings.length > 0 }).toEqual({
          ...given,
          status: denied ? 403 : 201,
          warned,
        });
        // Only a change still needs the webhook.
        if (!verdicts[at].object)
          expect({ ...given, admitted: down[at].status === 201 }).toEqual({ ...given, admitted: !denied });
        if (down[at].status === 500) expect(down[at].text).toContain('failed to call webhook');
        seen[denied ? 'denied' : warned ? 'warned' : 'allowed']++;
        if (up[at].text.includes('Its labels decide')) seen.deniedByLabels++;
        if (verdicts[at].findings.some(({ rule }) => rule === 'mirrors')) seen.deniedAsWritten++;
      }
    },
  );

  const pinning = fc.sample(pinningPolicies, { seed: SEED, numRuns: Number(process.env.RUNS ?? 2) });
  test.each(pinning.map((policy, index) => [index, JSON.stringify(policy)]))(
    'what the API server decides about a template by itself agrees with the rules on pinning policy %i',
    async (index, policy) => {
      installed = await install(api, policy, { replicas: 0 });
      const context = { labelsOf: (name) => LABELS_BY_NAMESPACE[name], registry: unsignedRegistry() };
      const requests = fc.sample(estateRequests, { seed: SEED + index, numRuns: 200 });
      const templates = requests.map(({ object }) => object).filter(({ kind }) => kind !== 'Pod');
      const statuses = await Promise.all(templates.map(async (object) => (await create(object)).status));
      for (const [at, object] of templates.entries()) {
        const { findings } = await verdictOn(policy, object, {}, context);
        const given = { policy, object: JSON.stringify(object) };
        const status = findings.some(({ mode }) => mode === 'enforce') ? 403 : 201;
        if (statuses[at] === 500) continue;
        expect({ ...given, status: statuses[at] }).toEqual({ ...given, status });
        seen.withPinning++;
      }
    },
  );

  test('the generated requests met every kind of verdict', () => {
    expect(Object.entries(seen).filter(([, count]) => count < 5)).toEqual([]);
  });

  test('with the webhook dead, a namespace that was created a moment ago has its own images and no others', async () => {
    installed = await install(
      api,
      `images:
        allow: [docker.io/library]
        namespaces:
          'preview-*': { allow: ['ghcr.example/{namespace}'] }
          team=*: { allow: ['ghcr.example/acme/{labels.team}'] }`,
      { replicas: 0 },
    );
    for (let index = 0; index < 20; index++) {
      const name = `preview-${index}`;
      await addNamespace(name, { team: `t${index}` });
      const own = pod([`ghcr.example/acme/t${index}/web`, `ghcr.example/${name}/web`]);
      expect(await create(own, name)).toMatchObject({ status: 201 });
    }
    expect((await create(pod('ghcr.example/acme/t1/web'), 'preview-10')).json().message).toContain(
      'image "ghcr.example/acme/t1/web" is not allowed in namespace preview-10. Its labels decide that',
    );
  });

  test('a template that shrinks from over 500 volumes keeps its old image, and gains no other', async () => {
    installed = await install(
      api,
      `images: { allow: [docker.io/library], namespaces: { team=*: { allow: ['ghcr.example/acme/{labels.team}'] } } }`,
    );
    const statusOf = async (image) => {
      const body = workload('Deployment', image, {}, { name: 'large' });
      return (await api.request('PUT', `${collectionOf(body, 'shop')}/large?dryRun=All`, { body })).status;
    };
    expect(await statusOf('ghcr.example/acme/ops/web')).toBe(200);
    expect(await statusOf('ghcr.example/acme/shop/web')).toBe(200);
    expect(await statusOf('ghcr.example/acme/ops/other')).toBe(403);
  });

  test('leaveAsWritten and imagePullPolicy Never need no webhook for a mirror', async () => {
    installed = await install(
      api,
      `images:
        allow: [docker.io/library, cache.example]
        mirrors: { docker.io: cache.example/hub }
        leaveAsWritten: { namespaces: [tier=prod, ops], selector: { operator: db } }`,
    );
    const operated = pod('redis', {}, { labels: { operator: 'db' } });
    const never = pod([], { containers: [{ name: 'app', image: 'redis', imagePullPolicy: 'Never' }] });
    const cases = [
      [operated, 'shop'],
      [operated, 'ops'],
      [never, 'plain'],
      [operated, 'plain'],
      [pod('redis'), 'shop'],
    ];
    const images = () =>
      Promise.all(
        cases.map(async ([object, name]) => (await create(object, name)).json().spec?.containers[0].image),
      );
    const mirrored = 'cache.example/hub/library/redis';
    expect(await images()).toEqual(['redis', 'redis', 'redis', mirrored, mirrored]);
    expect((await create(pod('bitnami/redis', {}, operated.metadata), 'shop')).status).toBe(403);
    await installed.stopReplicas();
    expect(await images()).toEqual(['redis', 'redis', 'redis', undefined, undefined]);
  });
});
