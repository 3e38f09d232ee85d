/** A fork that grows from one cluster to three, through the real commands. Each test goes on from the one before. */
import { existsSync, readdirSync } from 'node:fs';
import { withClusterSettings } from '../../../cli/checkout/settings-file.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { makeFork, makeSealingKey } from '../../rig/fork.ts';
import { pod } from '../../rig/objects.ts';
import { CLUSTER_TOOLS, describeWith } from '../../rig/suite.ts';

const TLS = 'admission-registry-tls.yaml';

describeWith([...CLUSTER_TOOLS, 'kubeseal'], 'a fork with several clusters', () => {
  let api, fork, keys, inDev;
  const changedFiles = async () =>
    (await fork.git('status', '--porcelain', '--untracked-files=all')).match(/(?<=^...).*/gm) ?? [];

  beforeAll(async () => {
    [api, fork, ...keys] = await Promise.all([
      startApiServer(),
      makeFork(),
      makeSealingKey(),
      makeSealingKey(),
    ]);
    inDev = { env: { KUBECONFIG: api.kubeconfig() } };
    await fork.init(['--cert', keys[0].certFile]);
    await fork.commit();
  });
  afterAll(async () => {
    await api?.stop();
    [fork, ...keys].forEach((it) => it?.remove());
  });

  test('adding a cluster changes no file of the first', async () => {
    await fork.must(['init', '--cluster', 'dev', '--cert', keys[0].certFile], inDev);
    expect((await changedFiles()).filter((path) => !/\/dev[/.]/.test(path))).toEqual([]);
    await fork.commit();
  });

  test("init refuses another cluster's kubeconfig, and keeps a file that was written in advance", async () => {
    const written =
      '# Strict\npolicy:\n  images:\n    allow: !override [gcr.io]\n  twoStep: { namespaces: [shop] }\n';
    fork.write('clusters/prod.yaml', written);
    const args = [
      'init',
      '--cluster',
      'prod',
      '--destination',
      'prod-eu',
      '--namespace',
      'guard',
      '--cert',
      keys[1].certFile,
    ];
    expect(await fork.cli(args, inDev)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('points at the cluster dev, and this command is for prod'),
    });
    expect(await changedFiles()).toEqual(['clusters/prod.yaml']);

    expect((await fork.must(args)).stdout).toContain('argocd/prod/root.yaml   # in the Argo CD hub');
    expect(fork.read('clusters/prod.yaml')).toBe(
      `${written}settings:\n  namespace: guard\n  destination: prod-eu\n`,
    );
    await fork.commit();
  });

  test("each cluster's Secrets open only with its own key", async () => {
    const sealed = fork.read(`sealed/prod/${TLS}`);
    expect((await keys[1].unseal(sealed)).metadata.namespace).toBe('guard');
    await expect(keys[0].unseal(sealed)).rejects.toThrow('no key could decrypt');
  });

  test.each([[['rotate']], [['seal', 'token', '--from-file', 'token=-']]])(
    "%j refuses another cluster's sealing certificate",
    async (args) => {
      const run = fork.cli([...args, '--cluster', 'dev', '--cert', keys[1].certFile], { input: 'x' });
      expect(await run).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('certificate of the cluster prod, and this command is for dev'),
      });
      expect(await changedFiles()).toEqual([]);
    },
  );

  test('no two Applications or projects share a name, and each deploys its own folders to its own cluster', () => {
    const objects = ['argocd', 'argocd/dev', 'argocd/prod'].flatMap(fork.objects);
    expect(new Set(objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).size).toBe(18);
    const [{ spec }] = fork.objects('argocd/prod/application.yaml');
    const destination = { name: 'prod-eu', namespace: 'guard' };
    expect(spec).toMatchObject({
      destination,
      sources: [{ path: 'infra/manifests/prod' }, { path: 'sealed/prod' }],
    });
    expect(fork.objects('argocd/prod/project.yaml')[0].spec.destinations).toEqual([destination]);
  });

  test.each(
    [
      ['rotate'],
      ['seal', 'a'],
      ['enroll', 'ann'],
      ['check', '-'],
      ['check', '--policy', 'policy.yaml', '-'],
      ['audit'],
      ['learn'],
      ['doctor'],
      ['serve'],
      ['function', 'kubeconfig'],
    ].map((args) => [args]),
  )('%j does not guess the cluster', async (args) => {
    const stderr = 'This fork has several clusters. Choose one with --cluster: default, dev, prod.\n';
    expect(await fork.cli(args, inDev)).toMatchObject({ code: 2, stderr });
  });

  test.each(
    [['audit'], ['learn'], ['doctor'], ['function', 'kubeconfig'], ['rotate', '--context', 'test']].map(
      (args) => [args],
    ),
  )('%j for prod refuses the kubeconfig of dev', async (args) => {
    const result = await fork.cli([...args, '--cluster', 'prod'], inDev);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('points at the cluster dev') });
  });

  test('once it is installed, a cluster is recognised without the record that init made', async () => {
    await api.apply(fork.objects('infra/manifests/dev').filter(({ kind }) => kind === 'Namespace'));
    fork.write('sealed/prod/cluster-uid.txt', fork.read('sealed/dev/cluster-uid.txt'));
    await fork.git('rm', 'sealed/dev/cluster-uid.txt');
    expect((await fork.cli(['audit', '--cluster', 'prod'], inDev)).stderr).toContain(
      'points at the cluster dev',
    );
    await fork.must(['audit', '--cluster', 'dev'], inDev);
    await fork.commit();
  });

  test("check gives each cluster's own verdict", async () => {
    const codeIn = async (cluster) =>
      (await fork.cli(['check', '--cluster', cluster, '-'], { input: JSON.stringify(pod('nginx:1')) })).code;
    expect([await codeIn('dev'), await codeIn('prod')]).toEqual([0, 1]);
  });

  test('a person is enrolled in each cluster separately, and verify finds a copy', async () => {
    const { stdout } = await fork.must(['enroll', 'ann', '--cluster', 'dev']);
    expect(stdout).toContain('issuer=admission-registry%20dev');
    const [file] = await changedFiles();
    fork.write(file.replace('/dev/', '/'), fork.read(file));
    expect((await fork.cli(['verify'])).stdout.split('\n')).toEqual([
      expect.stringMatching(/nobody is enrolled.*`enroll USER --cluster prod`/),
      expect.stringContaining(`error: ${file}: is a copy of`),
      'Not safe to push: 2 errors.',
      '',
    ]);
    await fork.git('clean', '--force');
    await fork.must(['enroll', 'ann', '--cluster', 'prod']);
    await fork.commit();
  });

  test("verify's remedy for the default cluster names it, as the command then requires", async () => {
    const next = `sealed/${TLS}.next`;
    await fork.git('rm', next);
    const { stdout } = await fork.cli(['verify']);
    await fork.git('reset', '--hard');
    expect(stdout).toMatch(/is missing, so no rotation is prepared.*`rotate --fresh --cluster default`/);
    expect((await fork.cli(['rotate', '--fresh'])).stderr).toContain('Choose one with --cluster');
  });

  test('a rotation touches one cluster', async () => {
    await fork.must(['rotate', '--cluster', 'prod']);
    expect(await changedFiles()).toContain(`sealed/prod/${TLS}`);
    expect((await changedFiles()).filter((path) => !path.includes('/prod/'))).toEqual([]);
    expect((await fork.must(['verify'])).stdout).toBe('Safe to push.\n');
    await fork.commit();
  });

  test('a change is tried in dev, and its promotion reaches only the clusters that inherit it', async () => {
    const changedClusters = async () => {
      await fork.synth();
      const paths = (await changedFiles()).filter((path) => path.startsWith('infra/manifests/'));
      await fork.commit();
      return [...new Set(paths.map((path) => /manifests\/(\w+)\//.exec(path)?.[1] ?? 'default'))];
    };
    fork.write('clusters/dev.yaml', 'policy: { images: { allow: [quay.io] } }');
    expect(await changedClusters()).toEqual(['dev']);
    expect(fork.read('infra/manifests/dev/merged/policy.yaml')).toContain('    - quay.io\n');
    fork.write('clusters/dev.yaml', 'policy:\n');
    fork.edit('policy.yaml', (text) => text.replace('registry.k8s.io]', 'registry.k8s.io, quay.io]'));
    expect(await changedClusters()).toEqual(['default']);
  });

  test("removing a cluster's file removes its output, and keeps people's own files", async () => {
    fork.write('argocd/notes.yaml', 'kind: Mine\n');
    await fork.git('rm', 'clusters/dev.yaml');
    await fork.synth();
    expect(
      ['argocd/dev', 'infra/manifests/dev', 'argocd/notes.yaml'].map((path) => existsSync(fork.file(path))),
    ).toEqual([false, false, true]);
    expect((await fork.must(['verify'])).stdout).toContain('warning: sealed/dev/: is not synced');
  });

  test('a fork may have a named cluster only, which needs no flag and which a later default init cannot move', async () => {
    const only = await makeFork();
    try {
      const args = ['--cluster', 'prod', '--cert', keys[0].certFile];
      expect((await only.cli(['init', ...args])).stderr).toBe(
        'The first init needs --repo-url and --image.\n',
      );
      await only.init(args);
      expect(['argocd', 'infra/manifests'].map((path) => readdirSync(only.file(path)))).toEqual([
        ['prod'],
        ['prod'],
      ]);
      await only.must(['seal', 'token', '--from-file', 'token=-'], { input: 'x' });
      expect(existsSync(only.file('sealed/prod/token.yaml'))).toBe(true);
      const unnamed = ['init', '--namespace', 'guard', '--cert', keys[0].certFile];
      expect(await only.cli(unnamed)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('This fork names its clusters: prod. Say which one'),
      });
      expect(await only.cli([...unnamed, '--cluster', 'default'])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('--namespace would also change the cluster prod'),
      });
    } finally {
      only.remove();
    }
  });
});

test.each([
  ['settings: {} # none\npolicy:\n', 'settings: # none\n  destination: eu\npolicy:\n'],
  [
    'settings:\n    destination: us # old\n    env: !reset',
    'settings:\n    destination: eu # old\n    env: !reset\n',
  ],
  ['policy: {}', 'policy: {}\nsettings:\n  destination: eu\n'],
])("a cluster's file keeps its comments and tags: %j", (before, after) => {
  expect(withClusterSettings(before, { destination: 'eu' }, 'clusters/a.yaml')).toBe(after);
});

test("a cluster's file that cannot be edited safely is refused", () => {
  expect(() =>
    withClusterSettings('settings: { replicas: 3 }', { destination: 'eu' }, 'clusters/a.yaml'),
  ).toThrow('Set destination there yourself');
});
