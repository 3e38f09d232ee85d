import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { parsePolicy } from '../../../app/policy/policy.ts';
import { auditBeforeInit } from '../../../cli/audit/before-init.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { DIGEST, pod } from '../../rig/objects.ts';
import { cli, eventually, freePort, run } from '../../rig/processes.ts';
import { REGISTRY_TOOLS, startRegistry } from '../../rig/registry.ts';
import { CLUSTER_TOOLS, describeUnless, describeWith } from '../../rig/suite.ts';
import { BAD, create, named, populate } from './lived-in.ts';

const POLICY = 'images: { allow: [docker.io/library], namespaces: { sandbox: { mode: warn } } }';
const CRD = join(process.env.CRD_DIR ?? '', 'policyreport.yaml');

describeWith(CLUSTER_TOOLS, 'a live cluster', () => {
  let api;

  function call(args, { policy = POLICY, user = 'admin', env = {} } = {}) {
    writeFileSync(api.folder.file('policy.yaml'), policy);
    return cli(args, { cwd: api.folder.path, env: { KUBECONFIG: api.kubeconfig(user), ...env } });
  }
  async function audit(args = [], options = {}) {
    const { code, stdout } = await call(['audit', '--output=json', ...args], options);
    const report = JSON.parse(stdout);
    const found = report.results
      .filter(({ verdict }) => verdict !== 'allowed')
      .map(
        (one) =>
          `${one.verdict} ${one.kind} ${one.namespace}/${one.name}${one.detail ? `, ${one.detail}` : ''}`,
      );
    return { code, found, ...report };
  }

  beforeAll(async () => {
    api = await startApiServer({ users: { tenant: [], surveyor: [] } });
    await populate(api);
  });
  afterAll(() => api?.stop());

  describe('audit', () => {
    test('groups by owner what runs or will run, and leaves out what is over', async () => {
      const { code, found, results } = await audit();
      expect(found).toEqual([
        'warned Pod sandbox/trial',
        'denied CronJob shop/nightly, 1 pod',
        'denied Database shop/db, 1 pod',
        'denied Deployment shop/web, 2 of 3 pods',
        'warned Pod shop/static',
        'denied StatefulSet shop/idle, 0 pods',
      ]);
      expect(results.every(({ findings }) => findings.length <= 1)).toBe(true);
      expect(code).toBe(1);
    });

    test('in text names the container and the remedy, and keeps its bar off a pipe', async () => {
      const { stdout, stderr } = await call(['audit']);
      expect(stdout).toContain(
        `denied: Deployment shop/web (2 of 3 pods): container "app": image "${BAD}" comes from an untrusted registry [untrusted-registry]\n`,
      );
      expect(stdout).toContain('Allowed: docker.io/library.');
      expect(stdout).toMatch(/Checked 14 objects: 4 denied, 2 warned.\n$/);
      expect(stderr).toBe('');
    });

    test.each([
      ['sarif', '"fullyQualifiedName": "shop/Deployment/web"'],
      ['junit', 'failures="4"'],
    ])("has check's %s", async (format, text) => {
      expect((await call(['audit', '-o', format])).stdout).toContain(text);
    });

    test('in warn mode shows what enforce would deny, and fails on it only when strict', async () => {
      expect(await audit(['-n', 'sandbox,clean'])).toMatchObject({
        code: 0,
        found: ['warned Pod sandbox/trial'],
      });
      expect(await audit(['-n', 'sandbox', '--strict'])).toMatchObject({ code: 1 });
    });

    test('passes a pod that predates a mirror or a sidecar, since its replacement would pass', async () => {
      const policy = `
        images: { allow: [mirror.example], mirrors: { docker.io: mirror.example/hub, quay.io: mirror.example/quay } }
        sidecars: { log: { selector: {}, required: true, containers: [{ name: log, image: mirror.example/log }] } }`;
      expect(await audit([], { policy })).toMatchObject({ code: 0, found: ['warned Pod shop/static'] });
    });

    test('--against shows only the owners whose verdict or Pods a change of policy affects', async () => {
      writeFileSync(
        api.folder.file('old.yaml'),
        'images: { allow: [docker.io/library, quay.io], mode: enforce }',
      );
      const policy = `
        exemptNamespaces: [shop]
        images: { allow: [docker.io/library, exempt.example], namespaces: { sandbox: { mode: warn } } }
        sidecars: { log: { namespaces: [clean], containers: [{ name: log, image: nginx }] } }`;
      const { code, stdout } = await call(['audit', '--against', 'old.yaml'], { policy });
      expect([code, ...stdout.match(/^(changed|newly \w+): [^:]*/gm)]).toEqual([
        0,
        'changed: Pod clean/debugged',
        'newly warned: Pod sandbox/trial',
      ]);

      writeFileSync(api.folder.file('old.yaml'), POLICY);
      const exempted = await audit(['--against', 'old.yaml'], {
        policy: `exemptNamespaces: [shop]\n${POLICY}`,
      });
      expect(exempted).toMatchObject({ code: 1, found: ['denied DaemonSet kube-system/cni, 0 pods'] });
      expect(exempted.results.filter(({ verdictBefore }) => verdictBefore === 'denied')).toHaveLength(4);
    });

    test('says what it was not allowed to read, and reports the rest', async () => {
      const { code, found, errors } = await audit([], { user: 'surveyor' });
      expect(code).toBe(2);
      expect(found).toEqual(
        expect.arrayContaining(['warned Pod sandbox/trial', 'denied Deployment shop/web, 2 of 3 pods']),
      );
      expect(errors.map(({ message }) => message)).toEqual([
        ...['clean', 'default', 'kube-node-lease', 'kube-public', 'odd'].map(
          (name) => `Not allowed to list pods or workloads in namespace ${name}.`,
        ),
        'Not allowed to list cronjobs, jobs in namespace shop.',
      ]);
    });

    test('serves a tenant who names their namespace', async () => {
      const blind = await audit([], { user: 'tenant' });
      expect(blind.code).toBe(2);
      expect(blind.errors[0].message).toContain('Name yours with --namespace.');
      expect(await audit(['-n', 'sandbox'], { user: 'tenant' })).toMatchObject({ code: 0, errors: [] });
    });

    test.each([
      [['-n', 'shpo'], 'The cluster has no namespace "shpo".'],
      [['-n', '../x'], 'must be one namespace name'],
      [['--against', 'policy.yaml', '-o', 'policyreport'], 'cannot be made with --against'],
      [['--context', 'prod'], 'has no context "prod"'],
    ])('refuses %j', async (args, text) => {
      expect(await call(['audit', ...args])).toEqual({
        code: 2,
        stdout: '',
        stderr: expect.stringContaining(text),
      });
    });

    test('writes a PolicyReport for each namespace', async () => {
      const reports = loadAll((await call(['audit', '-o', 'policyreport'])).stdout);
      expect(reports.map(({ metadata, summary }) => [metadata.namespace, summary])).toEqual([
        ['clean', { pass: 1, fail: 0, warn: 0, error: 0, skip: 0 }],
        ['sandbox', { pass: 0, fail: 0, warn: 1, error: 0, skip: 0 }],
        ['shop', { pass: 0, fail: 4, warn: 1, error: 0, skip: 0 }],
      ]);
      expect(reports[2].results[0]).toMatchObject({
        rule: 'allowed-images',
        properties: { code: 'untrusted-registry' },
        resources: [{ kind: 'CronJob', name: 'nightly' }],
      });
    });

    describeUnless(
      !existsSync(CRD) && 'needs policyreport.yaml in CRD_DIR',
      'the real PolicyReport CRD',
      () => {
        test('takes the reports under strict validation, and a second apply writes nothing', async () => {
          expect((await api.kubectl(['apply', '--server-side', '-f', CRD])).code).toBe(0);
          const apply = async (user) => {
            const { stdout: input } = await call(['audit', '-o', 'policyreport'], { user });
            const applied = await api.kubectl(['apply', '--server-side', '--validate=strict', '-f', '-'], {
              input,
            });
            expect(applied).toMatchObject({ code: 0, stderr: '' });
            return (await api.call('GET', '/apis/wgpolicyk8s.io/v1alpha2/policyreports')).items;
          };
          expect((await eventually(() => apply('surveyor')))[1].summary.error).toBe(1);
          const first = await apply('admin');
          expect(first).toHaveLength(3);
          expect(await apply('admin')).toEqual(first);
        });
      },
    );
  });

  describe("init's audit", () => {
    const saved = process.env.KUBECONFIG;
    const before = (KUBECONFIG, policy, more = {}) => {
      process.env.KUBECONFIG = KUBECONFIG;
      return auditBeforeInit({ policy: parsePolicy(policy), ...more });
    };
    afterAll(() => (saved === undefined ? delete process.env.KUBECONFIG : (process.env.KUBECONFIG = saved)));

    test('names the rule to put in warn mode, if no image is at fault', async () => {
      const policy = 'rules: { host: { kinds: [Pod], require: has(object.spec.hostname), message: No. } }';
      await expect(before(api.kubeconfig(), policy)).rejects.toThrow(
        /run init again:\n {2}- start with `mode: warn` under `rules.host`\n {2}- add --enforce/,
      );
    });

    test('refuses an enforcing policy that would deny what runs, unless told to', async () => {
      await expect(before(api.kubeconfig(), POLICY)).rejects.toThrow(
        /shop\/web[^]*would deny 4 workloads[^]*--enforce/,
      );
      expect(await before(api.kubeconfig(), POLICY, { enforce: true })).toContain('4 denied');
      expect(await before(api.kubeconfig(), 'images: { mode: warn, allow: [gcr.io] }')).toContain('0 denied');
    });

    test('does not take a cluster that it may not read for an empty one', async () => {
      await expect(before(api.kubeconfig('tenant'), POLICY)).rejects.toThrow(
        'might deny what could not be read',
      );
    });

    test('says so, and lets init go on, with no cluster in reach', async () => {
      const file = api.kubeconfig('away', 'token');
      await run(
        'kubectl',
        ['config', 'set-cluster', 'test', `--server=https://127.0.0.1:${await freePort()}`],
        { env: { KUBECONFIG: file } },
      );
      expect(await before(file, POLICY)).toMatch(/was not audited.*ECONNREFUSED/);
      expect(await before('/dev/null', POLICY)).toContain('There is no current cluster');
      await expect(before(file, POLICY, { context: 'test' })).rejects.toThrow('cannot be read');
    });
  });

  describe('learn', () => {
    beforeAll(async () => {
      const images = [
        'localhost:5000/a',
        '[::1]:5000/a/b',
        `Reg.Example/a:1@${DIGEST}`,
        'index.docker.io/x',
        'reg:1/a/b/c',
      ];
      const volumes = [{ name: 'data', image: { reference: 'volumes.example/data' } }];
      await create(
        api,
        'odd',
        pod(images, { volumes, initContainers: [{ name: 'init', image: 'init.example/a' }] }),
      );
      await create(api, 'odd', named('Deployment', 'injected', ['auto', '${IMAGE}']));
    });

    test.each(['registry', 'account', 'repository'])('by %s, leaves audit nothing to find', async (by) => {
      const { code, stdout } = await call(['learn', '--by', by]);
      expect(code).toBe(0);
      expect(stdout).not.toMatch(/history|exempt|only warns/);
      expect(await audit(['--strict'], { policy: stdout })).toMatchObject({
        code: 0,
        found: [],
        summary: { checked: 16 },
      });
    });

    test('marks what it learned from part of the cluster', async () => {
      const { code, stdout } = await call(['learn'], { user: 'surveyor' });
      expect(code).toBe(2);
      expect(stdout).toMatch(
        /^# INCOMPLETE[^]*- quay.io\/vendor\/tool # 6 pods, 2 templates in sandbox, shop/,
      );
    });
  });

  describeWith(REGISTRY_TOOLS, 'signatures', () => {
    let registry;
    afterAll(() => registry?.stop());

    test('are verified online, and offline are said not to be', async () => {
      registry = await startRegistry();
      const [digest, key] = await Promise.all([
        registry.push('signed:1'),
        registry.newKey(),
        registry.push('unsigned:1'),
      ]);
      await registry.sign(`signed@${digest}`, key);
      await api.createNamespaces('secure');
      for (const name of ['signed', 'unsigned'])
        await create(api, 'secure', named('Pod', name, `${registry.host}/${name}:1`));
      const hosts = [registry.host];
      const images = {
        allow: hosts,
        insecureRegistries: hosts,
        signatures: [{ images: hosts, publicKeys: [key.publicKey] }],
      };
      const options = { policy: JSON.stringify({ images }), env: { DOCKER_CONFIG: registry.folder.path } };

      const offline = await audit(['-n', 'secure'], options);
      expect(offline).toMatchObject({
        code: 0,
        found: ['unchecked Pod secure/signed', 'unchecked Pod secure/unsigned'],
      });
      expect((await audit(['-n', 'secure', '--strict'], options)).code).toBe(1);
      expect(offline.notes).toContain(`Not checked: the signature of ${registry.host}/unsigned:1`);
      expect(await audit(['-n', 'secure', '--online'], options)).toMatchObject({
        code: 1,
        found: ['denied Pod secure/unsigned'],
        notes: [],
      });
    });
  });
});
