import { writeFileSync } from 'node:fs';
import { KubeConfig } from '@kubernetes/client-node';
import { loadAll } from 'js-yaml';
import { Cluster } from '../../../app/cluster/api/client.ts';
import { resourcesV1 } from '../../../app/gate/match.ts';
import { parsePolicy } from '../../../app/policy/policy.ts';
import { RULES } from '../../../app/rules/rules.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { cli, eventually } from '../../rig/processes.ts';
import { CLUSTER_TOOLS, describeWith } from '../../rig/suite.ts';

// A rule in TypeScript, as a fork would add it. The engine reads the list when it is loaded, so that comes after.
RULES.push({
  name: 'no-services',
  subject: 'workloads',
  match: () => [
    { phase: 'validate', resources: [resourcesV1(['CREATE'], '', ['services'])], when: 'always' },
  ],
  validate: ({ resource }) => ({
    findings: resource.resource === 'services' ? [{ code: 'no', message: 'No.' }] : [],
  }),
});
const { auditCluster } = await import('../../../app/cluster/audit/audit.ts');
const { checkRules, versionProblems } = await import('../../../cli/doctor/rules.ts');
const { synthesize } = await import('../../rig/manifests.ts');
const { crdFor, workload } = await import('../../rig/objects.ts');

const POLICY = `
rules:
  no-node-ports: { kinds: [Service], namespaces: [tier=prod], require: "object.spec.type != 'NodePort'", message: No. }
  team: { kinds: [Pod], require: "namespaceObject.metadata.labels.team == object.metadata.labels.app", message: No. }
  steps: { kinds: [Proxy.test.example, Prxoy.test.example], mode: warn, require: has(object.spec), message: No. }
  retain: { kinds: [StorageClass], require: "object.kind == '' || object.reclaimPolicy == 'Retain'", message: No. }
`;

describeWith(CLUSTER_TOOLS, 'a cluster with objects that rules name', () => {
  let api, cluster;

  function call(args, { policy = POLICY, user = 'admin' } = {}) {
    writeFileSync(api.folder.file('policy.yaml'), policy);
    return cli(['audit', ...args], { cwd: api.folder.path, env: { KUBECONFIG: api.kubeconfig(user) } });
  }
  async function audit(args = [], options = {}) {
    const { code, stdout } = await call(['--output=json', ...args], options);
    const report = JSON.parse(stdout);
    const found = report.results.flatMap(({ verdict, kind, namespace, name, findings }) =>
      findings.map(({ rule, code }) => `${verdict} ${kind} ${namespace}/${name}: ${code} ${rule}`),
    );
    return { code, found, ...report };
  }

  beforeAll(async () => {
    api = await startApiServer({ users: { viewer: [] } });
    const config = new KubeConfig();
    config.loadFromFile(api.kubeconfig());
    cluster = new Cluster(config);
    const crd = crdFor('test.example', 'Proxy');
    crd.spec.names.plural = 'proxies';
    crd.metadata.name = 'proxies.test.example';
    const nodePort = (namespace) => ({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'web', namespace },
      spec: { type: 'NodePort', ports: [{ port: 80 }] },
    });
    await api.apply([
      crd,
      {
        apiVersion: 'v1',
        kind: 'Namespace',
        metadata: { name: 'shop', labels: { tier: 'prod', team: 'web' } },
      },
      ...['shop', 'default', 'kube-system'].map(nodePort),
      ...['web', 'other'].map((name) => workload('Deployment', 'app', {}, { name, namespace: 'shop' })),
      {
        apiVersion: 'storage.k8s.io/v1',
        kind: 'StorageClass',
        metadata: { name: 'fast' },
        provisioner: 'a.example/b',
      },
    ]);
    const proxy = { apiVersion: 'test.example/v1', kind: 'Proxy', metadata: { name: 'web' } };
    await eventually(() => api.call('POST', '/apis/test.example/v1/namespaces/shop/proxies', proxy));
  });
  afterAll(() => api?.stop());

  test('audit lists each of those kinds, and says which the cluster lacks', async () => {
    const { code, found, notes } = await audit();
    expect(found).toEqual([
      'denied StorageClass /fast: broken-rule retain',
      'denied Deployment shop/other: broken-rule team',
      'warned Proxy shop/web: broken-rule steps',
      'denied Service shop/web: broken-rule no-node-ports',
    ]);
    expect(notes).toContain(
      'A rule names Prxoy.test.example, which this cluster does not have. Is it spelt right?',
    );
    expect(code).toBe(1);
  });

  test('with --against, it lists the kinds of a rule that is gone', async () => {
    writeFileSync(api.folder.file('earlier.yaml'), POLICY);
    const { stdout } = await call(['--against=earlier.yaml', '--namespace=shop'], { policy: '{}' });
    expect(stdout).toContain('newly allowed: Service shop/web: was denied: no-node-ports: No.');
    expect(stdout).not.toContain('StorageClass');
  });

  test('a kind that may not be listed is an error', async () => {
    const { code, errors } = await audit([], { user: 'viewer' });
    expect(errors).toContainEqual({ message: 'Not allowed to list storageclasses.' });
    expect(errors).toContainEqual({
      message: 'Not allowed to list pods or workloads, services, proxies in namespace default.',
    });
    expect(code).toBe(2);
  });

  test("a report has the cluster, and a hash that only the policy's values change", async () => {
    const { cluster, policyHash } = await audit();
    expect([cluster, policyHash]).toEqual(['test', expect.stringMatching(/^[0-9a-f]{12}$/)]);
    expect((await audit([], { policy: POLICY.replace('Retain', 'Delete') })).policyHash).not.toBe(policyHash);
    for (const format of ['text', 'sarif', 'junit']) {
      const { stdout } = await call([`--output=${format}`], { policy: `# A comment.\n${POLICY}` });
      expect(stdout).toMatch(new RegExp(`cluster\\W+(value\\W+)?test\\b.*${policyHash}`, 'is'));
    }
    const reports = loadAll((await call(['--output=policyreport'])).stdout);
    expect(
      reports.map(({ kind, metadata }) => [kind, metadata.namespace, ...Object.values(metadata.annotations)]),
    ).toEqual([
      ['ClusterPolicyReport', undefined, 'test', policyHash],
      ['PolicyReport', 'default', 'test', policyHash],
      ['PolicyReport', 'shop', 'test', policyHash],
    ]);
  });

  test('a rule in TypeScript has its kind listed too, and the repeated audit may list it', async () => {
    const denied = [];
    await auditCluster(cluster, { policy: parsePolicy('{}') }, ({ namespace, owner }, { findings }) => {
      if (findings.length > 0) denied.push(`${owner.kind} ${namespace}/${owner.name}`);
    });
    expect(denied).toEqual(['Service default/kubernetes', 'Service default/web', 'Service shop/web']);
    const role = synthesize('audit: {}').objects.find(({ kind }) => kind === 'ClusterRole');
    expect(role.rules).toContainEqual(
      expect.objectContaining({ resources: expect.arrayContaining(['services']) }),
    );
  });

  test('doctor names a kind that the cluster lacks, and a rule that it is too old for', async () => {
    const results = (policyText) => checkRules({ cluster, rules: parsePolicy(policyText).rules });
    expect(await results(POLICY)).toMatchObject([
      { status: 'warning', message: expect.stringContaining('Prxoy') },
    ]);
    expect(await results(POLICY.replace('Prxoy', 'Proxy'))).toMatchObject([{ status: 'ok' }]);
    expect(await results('{}')).toEqual([]);

    const { rules } = parsePolicy(
      `${POLICY}  ip: { kinds: [Service], require: isIP(object.spec.clusterIP), message: No. }`,
    );
    expect(await versionProblems(rules, 'v1.31.0')).toEqual([]);
    expect(await versionProblems(rules, 'v1.30.5-eks-1')).toMatchObject([
      { status: 'failed', remedy: expect.stringContaining('Upgrade to 1.31') },
    ]);
    expect(await versionProblems(rules, 'v1.29.0')).toHaveLength(5);
  });
});
