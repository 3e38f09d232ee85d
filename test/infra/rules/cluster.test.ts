import fc from 'fast-check';
import { Unknown } from '../../../app/evaluator/values.ts';
import { BUILT_IN_KINDS, builtInKind } from '../../../app/kubernetes/kinds.ts';
import { PROBE_NAME } from '../../../app/kubernetes/names.ts';
import { WORKLOAD_KINDS } from '../../../app/kubernetes/workloads.ts';
import { parsePolicy } from '../../../app/policy/policy.ts';
import { asStored } from '../../../app/rules/user-rules/stored.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { synthesize } from '../../rig/manifests.ts';
import { crdFor, pod, workload } from '../../rig/objects.ts';
import {
  ADMISSION,
  dryRun,
  isRuleObject,
  kindOf,
  offline,
  pathOf,
  setRules,
  verdictIn,
} from '../../rig/rules.ts';
import { SEED } from '../../rig/seed.ts';
import { CLUSTER_TOOLS, describeWith } from '../../rig/suite.ts';
import { BARE, DOCUMENTED, FURTHER, NAMESPACES, objects } from './samples.ts';

const ALLOWED = { denied: undefined, warned: [] };
const service = (spec = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 'web', ...metadata },
  spec: { ports: [{ port: 80 }], ...spec },
});
const NODE_PORT = service({ type: 'NodePort' });

// No webhook runs here, and none is configured.
describeWith(CLUSTER_TOOLS, 'rules in a real API server', () => {
  let api;
  const patch = async (object, namespace, body, subresource = '') => {
    const path = `${pathOf(object, namespace)}/${object.metadata.name}${subresource}`;
    return verdictIn(await api.request('PATCH', path, { body }));
  };

  beforeAll(async () => {
    const users = {
      'system:node:one': ['system:nodes', 'system:masters'],
      'system:serviceaccount:admission-registry:admission-registry': ['system:masters'],
    };
    api = await startApiServer({ users });
    const anything = { 'x-kubernetes-preserve-unknown-fields': true };
    const clusterWide = crdFor('test.example', 'Region', anything);
    clusterWide.spec.scope = 'Cluster';
    await api.apply([
      ...Object.entries({ ...NAMESPACES, old: {}, 'openshift-dns': {}, gitops: {} }).map(
        ([name, labels]) => ({
          apiVersion: 'v1',
          kind: 'Namespace',
          metadata: { name, labels },
        }),
      ),
      crdFor('test.example', 'Rollout', anything),
      crdFor('test.example', 'Experiment', anything),
      clusterWide,
    ]);
  });
  afterAll(() => api?.stop());

  test(`check gives the same verdicts and messages (seed ${SEED})`, async () => {
    // In warn mode, the API server names every broken rule.
    const rules = Object.entries({ ...DOCUMENTED, ...FURTHER }).map(([name, rule]) => [
      name,
      { ...rule, mode: 'warn' },
    ]);
    const text = JSON.stringify({ rules: Object.fromEntries(rules) });
    await setRules(api, text);
    const policy = parsePolicy(text);
    const broken = new Set();

    const property = fc.asyncProperty(
      objects,
      fc.constantFrom(...Object.keys(NAMESPACES)),
      async (object, namespace) => {
        const { warned } = await dryRun(api, object, namespace);
        const { findings, unchecked } = await offline(policy, object, namespace, NAMESPACES[namespace]);
        expect(unchecked).toEqual([]);
        // Only check can name the cause of an error.
        const messages = findings.map(({ message }) => message.replace(/ \(The rule failed: .*/, ''));
        expect(messages.sort()).toEqual(warned.sort());
        for (const { rule } of findings) broken.add(rule);
      },
    );
    await fc.assert(property, { seed: SEED, numRuns: 200 });
    expect(broken.size).toBeGreaterThanOrEqual(rules.length - 2);
  });

  test("an error that no guard foresees shows the rule's name, message and condition", async () => {
    const rule = { kinds: ['Service'], require: 'object.spec.type >\n  1', message: 'No.' };
    const rules = { 'wrong-type': rule, 'only-warns': { ...rule, mode: 'warn' } };
    await setRules(api, JSON.stringify({ rules }));
    const shown = (name) =>
      expect.stringContaining(`${name}: No. (require: object.spec.type > 1)' resulted in error`);
    expect(await dryRun(api, service(), 'default')).toEqual({
      denied: shown('wrong-type'),
      warned: [shown('only-warns')],
    });
  });

  test('check sees each kind as the API server stores it', async () => {
    await setRules(api, '{}');
    const NOT_COPIED =
      /^\.(metadata\.(managedFields|generation|finalizers)|status|spec\.(finalizers|manualSelector|podReplacementPolicy|preemptionPolicy|priority|tolerations))$/;
    const differences = (ours, theirs, path) => {
      if (ours instanceof Unknown || NOT_COPIED.test(path) || path.includes('deprecated.daemonset'))
        return [];
      if (!(ours instanceof Object || theirs instanceof Object))
        return ours === theirs ? [] : [[path, ours, theirs]];
      const keys = new Set([...Object.keys(ours ?? {}), ...Object.keys(theirs ?? {})]);
      return [...keys].flatMap((key) => differences(ours?.[key], theirs?.[key], `${path}.${key}`));
    };
    for (const object of BARE) {
      const stored = await api.call('POST', `${pathOf(object, 'shop')}?dryRun=All`, object);
      const namespace = builtInKind(kindOf(object)).clusterWide ? '' : 'shop';
      for (const input of [object, stored]) {
        expect([object.kind, differences(asStored(input, kindOf(object), namespace), stored, '')]).toEqual([
          object.kind,
          [],
        ]);
      }
    }
  });

  test('each built-in kind has the plural and the scope that we know', async () => {
    const Accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
    const lists = await Promise.all(
      ['/api', '/apis'].map((path) => api.request('GET', path, { headers: { Accept } })),
    );
    const served = lists
      .flatMap((list) => list.json().items)
      .flatMap(({ metadata, versions }) =>
        versions[0].resources.map(({ resource, responseKind, scope }) => [
          metadata.name ?? '',
          responseKind.kind,
          resource,
          scope === 'Cluster',
        ]),
      );
    const known = BUILT_IN_KINDS.map(({ group, kind, resource, clusterWide }) => [
      group,
      kind,
      resource,
      !!clusterWide,
    ]);
    expect(served).toEqual(expect.arrayContaining(known));
  });

  describe('with rules in each mode', () => {
    let applied;
    const POLICY = `
exemptNamespaces: [kube-system, 'openshift-*']
rules:
  no-node-ports: { kinds: [Service], require: "object.spec.type != 'NodePort' // no", message: 'Use an "Ingress", é.' }
  has-team: { kinds: [ConfigMap], require: "object.metadata.labels.team != ''", message: Name a team. }
  has-owner: { kinds: [ServiceAccount], mode: warn, require: "object.metadata.labels.owner != ''", message: Name an owner. }
  noted: { kinds: [ServiceAccount], mode: audit, require: "object.no.such == 1", message: Noted. }
  small: { kinds: [ConfigMap], require: "!has(object.data) || int(object.data.size) < 10", message: Too large. }
  mistyped: { kinds: [Deployment], namespaces: [old], require: object.spec.replicas.startsWith('1'), message: Odd. }
  same-team:
    kinds: [Secret]
    require: oldObject == null || object.metadata.labels.team == oldObject.metadata.labels.team
    message: Keep the team.
  no-secrets: { kinds: [Secret], namespaces: [pr-*], require: false, message: No. }
  non-root:
    kinds: [Pod]
    require: containers.all(c, c.securityContext.runAsUser != 0)
    message: Do not run as root.
    messageExpression: "containers.filter(c, c.securityContext.runAsUser == 0).map(c, c.name).join() + ' is root.'"
  steps: { kinds: [Rollout.test.example, Region.test.example], require: has(object.spec), message: Add a spec. }
  tiers: { kinds: [Namespace], namespaces: [team=*, pr-*], require: "'tier' in object.metadata.labels", message: Name a tier. }
  no-admins: { kinds: [ClusterRoleBinding], require: "object.roleRef.name != 'cluster-admin'", message: No more. }
`;
    const asUser = (runAsUser, name = 'app') => ({ name, image: 'app', securityContext: { runAsUser } });
    const core = (kind, fields = {}, metadata = {}) => ({
      apiVersion: 'v1',
      kind,
      metadata: { name: 'web', ...metadata },
      ...fields,
    });
    const OLD = {
      service: service({ type: 'NodePort' }, { finalizers: ['test.example/hold'] }),
      unlabelled: core('ConfigMap', { data: { size: 'large' } }),
      deployment: workload('Deployment', 'app:1'),
    };

    beforeAll(async () => {
      await setRules(api, '{}');
      for (const object of Object.values(OLD)) await api.call('POST', pathOf(object, 'old'), object);
      applied = await setRules(api, POLICY, { argocdNamespace: 'gitops' });
    });

    test('a denial is the name and the message', async () => {
      expect(await dryRun(api, service(), 'shop')).toEqual(ALLOWED);
      expect((await dryRun(api, NODE_PORT, 'shop')).denied).toBe('no-node-ports: Use an "Ingress", é.');
    });

    test.each(WORKLOAD_KINDS.map(({ kind }) => kind))('a rule on Pod judges a %s', async (kind) => {
      const withInit = (user) =>
        workload(kind, [], { containers: [asUser(1)], initContainers: [asUser(user, 'init')] });
      expect(await dryRun(api, withInit(1), 'shop')).toEqual(ALLOWED);
      expect((await dryRun(api, withInit(0), 'shop')).denied).toBe('non-root: init is root.');
    });

    test('and a debug container', async () => {
      const running = pod([], { containers: [asUser(1)] });
      await api.call('POST', pathOf(running, 'shop'), running);
      const debug = (user) =>
        patch(
          running,
          'shop',
          { spec: { ephemeralContainers: [asUser(user, 'debug')] } },
          '/ephemeralcontainers',
        );
      expect((await debug(0)).denied).toBe('non-root: debug is root.');
      expect(await debug(1)).toEqual(ALLOWED);
    });

    test("an absent field follows the rule's mode, and gives only its name and message", async () => {
      expect((await dryRun(api, core('ConfigMap'), 'shop')).denied).toBe('has-team: Name a team.');
      expect(await dryRun(api, core('ServiceAccount'), 'shop')).toEqual({
        warned: ['has-owner: Name an owner.'],
      });
    });

    test('a value of the wrong type gives the message and the cause, and none of the generated CEL', async () => {
      const mistyped = workload('Deployment', [], { containers: [asUser(1)] });
      const { denied } = await dryRun(api, mistyped, 'old');
      expect(denied).toMatch(/mistyped: Odd\..*no such overload/s);
      expect(denied).not.toContain('has(object.spec)');
    });

    test('custom and cluster-wide kinds are judged, and no other kind of their group', async () => {
      const custom = (kind, more = {}) => ({ ...core(kind, more), apiVersion: 'test.example/v1' });
      const labelled = (labels) => core('Namespace', {}, { labels });
      const admins = {
        ...core('ClusterRoleBinding', { roleRef: { kind: 'ClusterRole', name: 'cluster-admin' } }),
        apiVersion: 'rbac.authorization.k8s.io/v1',
      };
      for (const [object, namespace, expected] of [
        [custom('Rollout'), 'shop', 'steps: Add a spec.'],
        [custom('Rollout', { spec: {} }), 'shop'],
        [custom('Rollout'), 'kube-system'],
        [custom('Experiment'), 'shop'],
        [custom('Region'), undefined, 'steps: Add a spec.'],
        [labelled({ team: 'a' }), undefined, 'tiers: Name a tier.'],
        [labelled({ team: 'a', tier: 'b' })],
        [labelled({})],
        [core('Namespace', {}, { name: 'pr-2' }), undefined, 'tiers: Name a tier.'],
        [admins, undefined, 'no-admins: No more.'],
      ]) {
        expect((await dryRun(api, object, namespace)).denied).toBe(expected);
        expect((await offline(POLICY, object, namespace)).findings[0]?.message).toBe(expected);
      }
    });

    test('an object that broke a rule before, even by an error, can be updated and deleted', async () => {
      const template = { spec: { containers: [{ name: 'app', image: 'app:2' }] } };
      expect(await patch(OLD.deployment, 'old', { spec: { template } })).toEqual(ALLOWED);
      expect(
        await patch(OLD.unlabelled, 'old', { metadata: { labels: { a: 'b' } }, data: { a: 'b' } }),
      ).toEqual(ALLOWED);
      expect(await patch(OLD.service, 'old', { spec: { ports: [{ port: 81 }] } })).toEqual(ALLOWED);
      await api.call('DELETE', `${pathOf(OLD.service, 'old')}/web`);
      expect(await patch(OLD.service, 'old', { metadata: { finalizers: null } })).toEqual(ALLOWED);
      expect((await api.request('GET', `${pathOf(OLD.service, 'old')}/web`)).status).toBe(404);
    });

    test('an update cannot break a rule that the object met', async () => {
      const labels = { team: 'shop' };
      const compliant = [service(), core('ConfigMap', {}, { labels }), core('Secret', {}, { labels })];
      compliant.push(workload('CronJob', [], { containers: [asUser(1)] }));
      for (const object of compliant) await api.call('POST', pathOf(object, 'shop'), object);
      const jobTemplate = { spec: { template: { spec: { containers: [asUser(0)] } } } };
      const changes = [
        [{ spec: { type: 'NodePort' } }, 'no-node-ports'],
        [{ metadata: { labels: null } }, 'has-team'],
        [{ metadata: { labels: { team: 'other' } } }, 'same-team'],
        [{ spec: { jobTemplate } }, 'non-root'],
      ];
      for (const [index, [change, rule]] of changes.entries()) {
        expect((await patch(compliant[index], 'shop', change)).denied).toContain(`${rule}: `);
      }
    });

    test("exempt namespaces, Argo CD's, static pods and the controller's copies are left alone", async () => {
      for (const namespace of ['kube-system', 'openshift-dns', 'gitops']) {
        expect(await dryRun(api, NODE_PORT, namespace)).toEqual(ALLOWED);
      }
      const annotations = { 'kubernetes.io/config.mirror': 'a' };
      const staticPod = pod([], { containers: [asUser(0)], nodeName: 'one' }, { annotations });
      for (const [object, user] of [
        [staticPod, 'system:node:one'],
        [core('Secret'), 'system:serviceaccount:admission-registry:admission-registry'],
      ]) {
        expect(await dryRun(api, object, 'pr-1', user)).toEqual(ALLOWED);
        expect((await dryRun(api, object, 'pr-1')).denied).toBeDefined();
      }
    });

    test("doctor's probe gets past the rules only as a dry run", async () => {
      const probe = pod([], { containers: [asUser(0)] }, { name: undefined, generateName: PROBE_NAME });
      expect(await dryRun(api, probe, 'shop')).toEqual(ALLOWED);
      expect(verdictIn(await api.request('POST', pathOf(probe, 'shop'), { body: probe })).denied).toContain(
        'non-root',
      );
    });

    test('the API server adds no default that Argo CD would see as drift', async () => {
      for (const { kind, metadata, spec } of applied) {
        const path = `${ADMISSION}/${kind.toLowerCase().replace(/y$/, 'ie')}s/${metadata.name}`;
        expect((await api.call('GET', path)).spec).toEqual(spec);
      }
    });
  });

  test('a rule that denies everything stops no object of ours', async () => {
    const kinds = BUILT_IN_KINDS.map(({ kind }) => kind).filter((kind) => kind !== 'PodTemplate');
    const policy = JSON.stringify({
      images: { allow: ['gcr.io'] },
      annotate: true,
      pullSecrets: [{ name: 'any', registries: ['gcr.io'] }],
      twoStep: { namespaces: ['shop'] },
      audit: {},
      rules: { nothing: { kinds, require: 'false', message: 'Nothing is allowed.' } },
    });
    await setRules(api, policy);
    expect((await dryRun(api, service(), 'shop')).denied).toBe('nothing: Nothing is allowed.');

    const [namespace, ...ours] = synthesize(policy).objects.filter((object) => !isRuleObject(object));
    await api.apply([namespace]);
    // As a dry run, so that the webhook configurations are never in effect.
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: ours });
    const applied = await api.kubectl(['apply', '--server-side', '--dry-run=server', '-f', '-'], { input });
    expect(applied).toMatchObject({ code: 0, stderr: '' });
  });
});
