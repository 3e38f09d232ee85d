import { X509Certificate, createPrivateKey } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { issueCertificate } from '../../../cli/certificates.ts';
import { writeChanges } from '../../../cli/checkout/checkout.ts';
import { EXAMPLE_SUBJECT } from '../../../cli/checkout/kubeseal.ts';
import { withSettings } from '../../../cli/checkout/settings-file.ts';
import { parseSettings } from '../../../infra/settings.ts';
import { IMAGE, REPO_URL, isPristine, makeFork, makeSealingKey } from '../../rig/fork.ts';
import { isWebhookConfiguration } from '../../rig/manifests.ts';
import { cli, temporaryFolder } from '../../rig/processes.ts';
import { describeUnless, describeWith } from '../../rig/suite.ts';
import { PATH, findTool } from '../../rig/tools.ts';

const INIT = ['init', '--repo-url', REPO_URL, '--image', IMAGE];
const hooksOf = (fork) =>
  fork
    .objects('infra/manifests')
    .filter(isWebhookConfiguration)
    .map(({ metadata }) => metadata.annotations['argocd.argoproj.io/hook']);

describeWith(['kubeseal'], 'init', () => {
  let key, pristine, fork, spy, output;

  beforeAll(async () => {
    [key, pristine, spy] = [await makeSealingKey(), await makeFork(), temporaryFolder()];
    fork = await makeFork({ from: pristine });
    // Notes what kubeseal is called with, and what is on the disk at that moment.
    const script = `echo "$@" >> "$0.log"; cat "$TMPDIR"/admission*/* >> "$0.log"; exec ${findTool('kubeseal')} "$@"`;
    writeFileSync(spy.file('kubeseal'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    mkdirSync(spy.file('tmp'));
    // People also save the controller's key beside its certificate.
    writeFileSync(spy.file('both.pem'), `\uFEFF${key.key}${key.cert}`.replaceAll('\n', '\r\n'));
    const env = {
      PATH: `${spy.path}:${PATH}`,
      TMPDIR: spy.file('tmp'),
      SEALED_SECRETS_SCOPE: 'cluster-wide',
    };
    const args = ['--cert', spy.file('both.pem'), '--namespace', 'gate', '--revision', '1.10'];
    output = await fork.init(args, { env, cwd: fork.file('infra') });
  });
  afterAll(() => [key, pristine, fork, spy].forEach((it) => it?.remove()));

  test('writes the settings, and points Argo CD at the fork', () => {
    expect(parseSettings(fork.read('infra/settings.yaml'))).toMatchObject({
      repoUrl: REPO_URL,
      image: IMAGE,
      namespace: 'gate',
    });
    expect(fork.objects('argocd/application.yaml')[0].spec.sources).toMatchObject([
      { repoURL: REPO_URL, targetRevision: '1.10', path: 'infra/manifests' },
      { repoURL: REPO_URL, targetRevision: '1.10', path: 'sealed' },
    ]);
    expect(hooksOf(fork)).toEqual([undefined, undefined]);
  });

  test("seals a P-256 pair for the Service's names, under the committed bundle", async () => {
    const secret = await key.unseal(fork.read('sealed/admission-registry-tls.yaml'));
    expect(secret).toMatchObject({
      type: 'kubernetes.io/tls',
      metadata: { name: 'admission-registry-tls', namespace: 'gate' },
    });
    const certificate = new X509Certificate(atob(secret.data['tls.crt']));
    expect(certificate.checkPrivateKey(createPrivateKey(atob(secret.data['tls.key'])))).toBe(true);
    expect(certificate.publicKey.asymmetricKeyDetails.namedCurve).toBe('prime256v1');
    expect(certificate.checkHost('admission-registry.gate.svc')).toBeDefined();

    const bundle = fork.read('sealed/ca-bundle.pem');
    expect(certificate.verify(new X509Certificate(bundle).publicKey)).toBe(true);
    const webhooks = fork.objects('infra/manifests').flatMap((object) => object.webhooks ?? []);
    expect(new Set(webhooks.map(({ clientConfig }) => atob(clientConfig.caBundle)))).toEqual(
      new Set([bundle]),
    );
  });

  test('lets no private key reach the disk, a command line or the terminal', () => {
    const log = readFileSync(spy.file('kubeseal.log'), 'utf8');
    expect(log).toContain('BEGIN CERTIFICATE');
    const sealed = readdirSync(fork.file('sealed')).map((name) => fork.read(`sealed/${name}`));
    expect([log, output.stdout, output.stderr, ...sealed].join()).not.toContain('PRIVATE KEY');
    expect(fork.read('sealed/sealing-cert.pem')).toBe(key.cert);
    expect(readdirSync(spy.file('tmp')).filter((name) => name.startsWith('admission'))).toEqual([]);
  });

  test('refuses a second run', async () => {
    await fork.commit();
    expect(await fork.cli(INIT)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('already initialised'),
    });
    expect(await fork.git('status', '--porcelain')).toBe('');
  });

  async function certificate(made) {
    const { cert, remove } = await made;
    remove?.();
    writeFileSync(spy.file('given.pem'), cert);
    return { args: ['--cert', spy.file('given.pem')] };
  }
  const withKey = (...args) => ({ args: ['--cert', key.certFile, ...args] });

  test.each([
    ['no kubeseal', () => ({ ...withKey(), env: { PATH: '/nonexistent' } }), 2, 'kubeseal is not on PATH'],
    ['an expired certificate', () => certificate(makeSealingKey({ days: -1 })), 1, /expired on \d{4}-/],
    [
      "the example's certificate",
      () => certificate(makeSealingKey({ name: EXAMPLE_SUBJECT })),
      1,
      'is the example',
    ],
    ['another kind of certificate', () => certificate(issueCertificate(['a'], 1)), 2, 'is not RSA'],
    ['no certificate in the file', () => certificate({ cert: 'error: no' }), 2, 'is not a PEM certificate'],
    ['a bad image', () => withKey('--image', 'Acme/UP'), 2, '--image is not a valid image name'],
    [
      'a token in the URL',
      () => withKey('--repo-url', 'https://x:hush@git.example/a'),
      2,
      /^--repo-url holds credentials(?!.*hush)/,
    ],
    ['a shared namespace', () => withKey('--namespace', 'kube-system'), 2, 'must be a namespace of its own'],
  ])('with %s, says so and changes nothing', async (_, prepare, code, message) => {
    const { args, env } = await prepare();
    const result = await pristine.cli([...INIT, ...args], { env });
    expect(result.stderr).toMatch(message);
    expect(result.code).toBe(code);
    expect(await pristine.git('status', '--porcelain')).toBe('');
  });

  test('asks the cluster for its certificate, and says what to do if it has no controller', async () => {
    const service = '/api/v1/namespaces/kube-system/services/';
    const answers = {};
    // A real API server proxies only to pods, so this stands in for one.
    const server = createServer(({ url }, response) => {
      const answer = answers[url.split('?')[0]];
      response.writeHead(answer ? 200 : 404, { 'Content-Type': 'application/json' }).end(answer);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const config = {
      clusters: [{ name: 'a', cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
      contexts: [{ name: 'a', context: { cluster: 'a' } }],
      'current-context': 'a',
    };
    writeFileSync(spy.file('kubeconfig'), JSON.stringify({ apiVersion: 'v1', kind: 'Config', ...config }));
    const env = { KUBECONFIG: spy.file('kubeconfig') };
    const own = await makeFork({ from: pristine });
    try {
      const { stderr } = await own.cli(INIT, { env });
      expect(stderr).toContain('has no Sealed Secrets controller, see docs/install.md');
      expect(stderr.match(/.*--controller-name.*/g)).toEqual([
        expect.stringContaining('--fetch-cert > FILE'),
      ]);
      answers[`${service}sealed-secrets-controller`] = '{"spec":{"ports":[{"name":"http"}]}}';
      answers[`${service}http:sealed-secrets-controller:http/proxy/v1/cert.pem`] = key.cert;
      await own.init([], { env });
      expect(own.read('sealed/sealing-cert.pem')).toBe(key.cert);

      // The first cluster's certificate is given for a second, which has its own.
      const second = ['init', '--cluster', 'prod', '--cert', key.certFile];
      const other = await makeSealingKey();
      answers[`${service}http:sealed-secrets-controller:http/proxy/v1/cert.pem`] = other.cert;
      other.remove();
      expect(await own.cli(second, { env })).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(
          'the cluster default, and this command is for prod. Leave out --cert',
        ),
      });
      expect((await own.must(second)).stderr).toContain('Its Secrets open only if the two share a key.');
    } finally {
      server.close();
      own.remove();
    }
  });

  test('changes nothing when the last step fails', async () => {
    rmSync(pristine.file('node_modules'));
    const result = await pristine.cli([...INIT, '--cert', key.certFile]);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('Run `npm ci`') });
    expect(await pristine.git('status', '--porcelain')).toBe('');
  });
});

describeUnless(!isPristine() && 'needs the example, which init has replaced', 'the example', () => {
  let fork;
  beforeAll(async () => (fork = await makeFork({ shipped: true })));
  afterAll(() => fork?.remove());

  test('has both webhook configurations, which Argo CD skips', () => {
    expect(hooksOf(fork)).toEqual(['Skip', 'Skip']);
  });

  test('is named by verify, and cannot be rotated', async () => {
    const { code, stdout } = await fork.cli(['verify']);
    expect(stdout).toContain('error: sealed/ is still the example');
    expect(code).toBe(1);
    expect((await fork.cli(['rotate'])).stderr).toContain('Run `init` first');
  });

  test('goes when a function serves instead of pods', async () => {
    fork.edit(
      'infra/settings.yaml',
      (text) => `${text}function: { url: "https://function.example", hiddenPath: ${'a'.repeat(32)} }\n`,
    );
    await fork.init([]);
    expect(readdirSync(fork.file('sealed'))).toEqual(['README.md']);
    expect(hooksOf(fork)).toEqual([undefined, undefined]);
    expect((await fork.must(['rotate'])).stdout).toContain('Nothing to rotate');
  });
});

test.each([[INIT], [['rotate']], [['seal', 'a']], [['verify']]])(
  '%s says that it needs the checkout',
  async (args) => {
    const folder = temporaryFolder();
    const { code, stderr } = await cli(args, { cwd: folder.path }).finally(folder.remove);
    expect(stderr).toContain(`${args[0]} needs a checkout of your fork`);
    expect(code).toBe(2);
  },
);

test.each([
  ['# mine\nimage: old # why\nreplicas: 3', "# mine\nimage: a$&b # why\nreplicas: 3\nrevision: 'no'\n"],
  ['', "image: a$&b\nrevision: 'no'\n"],
  ['image:\nreplicas: 3\n', "image: a$&b\nreplicas: 3\nrevision: 'no'\n"],
  ['image:\n  old\n', "image: a$&b\nrevision: 'no'\n"],
  ['{"image": "old", "replicas": 3}', "image: a$&b\nreplicas: 3\nrevision: 'no'\n"],
])('the settings %j are edited in place where they can be', (before, after) => {
  expect(withSettings(before, { image: 'a$&b', revision: 'no' })).toBe(after);
});

test('a write that fails halfway is undone', () => {
  const { path, remove } = temporaryFolder();
  writeChanges(path, { changed: 'old', removed: 'old' });
  const changes = { changed: 'new', removed: undefined, added: 'new', 'changed/below-a-file': 'new' };
  expect(() => writeChanges(path, changes)).toThrow('nothing was changed');
  expect(['changed', 'removed'].map((name) => readFileSync(join(path, name), 'utf8'))).toEqual([
    'old',
    'old',
  ]);
  expect(existsSync(join(path, 'added'))).toBe(false);
  remove();
});
