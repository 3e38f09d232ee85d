import { rmSync } from 'node:fs';
import { jest } from '@jest/globals';
import { issueCertificate } from '../../../cli/certificates.ts';
import { certificateFindings } from '../../../cli/verify/certificates.ts';
import { plaintextFindings } from '../../../cli/verify/plaintext.ts';
import { secretFindings } from '../../../cli/verify/secrets.ts';
import { filesOnDisk } from '../../../infra/fork-files.ts';
import { readInstallation } from '../../../infra/installation.ts';
import { makeFork, makeSealingKey } from '../../rig/fork.ts';
import { describeWith } from '../../rig/suite.ts';

const TLS = 'sealed/admission-registry-tls.yaml';
const SETTINGS = 'infra/settings.yaml';
const TEMPLATE = 'argocd/vault-plugin/credentials.template.yaml';
const PULL_POLICY = 'pullSecrets: [{ name: acme, registries: [gcr.io] }]';
const SECRET = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'a' },
  stringData: { password: 'hush' },
};

describeWith(['kubeseal'], 'verify', () => {
  let key, fork, stranger;
  const append = (name, line) => fork.edit(name, (text) => `${text}${line}\n`);
  const daysOn = (days) => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + days * 86_400_000);
  /** All but those that need a synth. */
  const findings = () => {
    const installation = readInstallation(filesOnDisk(fork.path), 'default');
    return [
      ...plaintextFindings(fork.path),
      ...secretFindings(fork.path, installation),
      ...certificateFindings(fork.path, installation),
    ].map(({ level, text }) => `${level}: ${text}`);
  };

  beforeAll(async () => {
    [key, fork, stranger] = [await makeSealingKey(), await makeFork(), await issueCertificate(['a'], 1)];
    await fork.init(['--cert', key.certFile]);
    const login = JSON.stringify({ auths: { 'gcr.io': { auth: btoa('ci:x') } } });
    await fork.must(['seal', 'acme'], { input: login });
    await fork.must(['seal', 'token', '--from-file', 'a=-'], { input: 'hush' });
    append('policy.yaml', PULL_POLICY);
    await fork.synth();
    await fork.commit();
  });
  afterEach(async () => {
    jest.restoreAllMocks();
    await fork.git('reset', '--hard');
    await fork.git('clean', '-fd');
  });
  afterAll(() => [key, fork].forEach((it) => it?.remove()));

  test('refuses a rule with a misspelt field, as synth does', async () => {
    append(
      'policy.yaml',
      "rules: { one: { kinds: [Service], require: object.spec.typ != 'NodePort', message: No. } }",
    );
    expect(await fork.cli(['verify'])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^policy.yaml:\d+: rules.one.require reads .* Did you mean "type"\?/),
    });
  });

  test('passes a sound commit, also as Git for Windows checks it out', async () => {
    for (const name of [TLS, TEMPLATE, SETTINGS, 'policy.yaml', 'sealed/ca-bundle.pem', 'argocd/root.yaml']) {
      fork.edit(name, (text) => text.replaceAll('\n', '\r\n'));
    }
    expect(await fork.cli(['verify'])).toEqual({ code: 0, stdout: 'Safe to push.\n', stderr: '' });
  });

  test("gives many stale files one line, takes none of them for a leak, and repeats synth's notes", async () => {
    fork.write(
      'policy.yaml',
      'images: { allow: [docker.io/library], mirrors: { docker.io: m.example/hub } }',
    );
    append(SETTINGS, 'argocdNamespace: gitops');
    const { stdout, stderr } = await fork.cli(['verify']);
    expect(stdout.match(/^error: .*/gm)).toEqual([expect.stringMatching(/is stale, and so are \d+ more/)]);
    expect(stderr).toContain('Note: images.mirrors sends Pods to m.example/hub, which no allow list covers.');
  });

  test('lists every error, and repairs none', async () => {
    append(SETTINGS, 'replicas: 3');
    append('.gitignore', 'extra.pem');
    fork.write('infra/manifests/by-hand.yaml', 'kind: ConfigMap');
    fork.write('sealed/extra.pem', '');
    fork.write('sealed/broken.yaml', 'hush: [');
    rmSync(fork.file('argocd/project.yaml'));
    const before = await fork.git('status', '--porcelain');
    const { code, stdout } = await fork.cli(['verify']);
    expect(stdout.match(/^error: \S+ \w+ \w+/gm)).toEqual([
      'error: infra/manifests/3-workload.k8s.yaml: is stale',
      'error: infra/manifests/by-hand.yaml: is stale',
      'error: argocd/project.yaml: is stale',
      'error: sealed/extra.pem: is ignored',
      'error: sealed/broken.yaml: is not',
    ]);
    expect(stdout).not.toContain('hush');
    expect(code).toBe(1);
    expect(await fork.git('status', '--porcelain')).toBe(before);
  });

  test.each([
    ['31 days left', () => daysOn(334)],
    [
      'placeholders',
      () => fork.write('a.yaml', 'kind: Secret\ndata: { a: "<path:a/data/b#c#1 | base64encode>" }'),
    ],
    ['a reference to a Secret', () => fork.write('a.yaml', 'data: { a: b }\nref: { kind: Secret, name: a }')],
    ['a key that Git ignores', () => [append('.gitignore', '*.key'), fork.write('a.key', stranger.key)]],
  ])('has nothing to say about %s', (_, change) => {
    change();
    expect(findings()).toEqual([]);
    rmSync(fork.file('a.key'), { force: true });
  });

  const rename = (name, from, to) => fork.edit(name, (text) => text.replace(from, to));
  test.each([
    [`warning: ${TLS}: its certificate expires on`, () => daysOn(336)],
    [`error: ${TLS}: its certificate expired on`, () => daysOn(366)],
    [
      `error: ${TLS}: its certificate is outside the bundle`,
      () => fork.write('sealed/ca-bundle.pem', stranger.ca),
    ],
    [
      `error: ${TLS}.next: its certificate is outside the bundle`,
      () => rename('sealed/ca-bundle.pem', /(?<=\n)-----BEGIN[^]*/, ''),
    ],
    [
      'warning: sealed/ca-bundle.pem: trust does not overlap',
      () => fork.write('sealed/ca-bundle.pem', stranger.ca),
    ],
    ['lists as leaked', () => fork.write('sealed/distrusted.pem', fork.read('sealed/ca-bundle.pem'))],
    [`error: ${TLS}: is missing`, () => rmSync(fork.file(TLS))],
    [`warning: ${TLS}.next: is missing`, () => rmSync(fork.file(`${TLS}.next`))],
    [`error: ${TLS}: lacks tls.crt or tls.key`, () => rename(TLS, 'tls.key:', 'key:')],
    [`error: ${TLS}: is for the namespace "admission-registry"`, () => append(SETTINGS, 'namespace: gate')],
    ['is not for admission-registry.gate.svc', () => append(SETTINGS, 'namespace: gate')],
    [`error: ${TLS}: has the name "tls"`, () => rename(TLS, /admission-registry-tls/g, 'tls')],
    [
      'its template has admission-registry/token',
      () => rename('sealed/token.yaml', 'name: token', 'name: other'),
    ],
    [
      'was sealed for another name or namespace',
      () => rename('sealed/token.yaml', /name: token/g, 'name: other'),
    ],
    ['as sealed/copy.yaml does', () => fork.write('sealed/copy.yaml', fork.read('sealed/token.yaml'))],
    [
      'warning: sealed/token.yaml: is not synced ahead',
      () => rename('sealed/token.yaml', /.*sync-wave.*\n/, ''),
    ],
    ['is kept in sealed-secrets, and secretSource is vault', () => append(SETTINGS, 'secretSource: vault')],
    ['error: sealed/acme.yaml: is missing', () => rmSync(fork.file('sealed/acme.yaml'))],
    ['error: sealed/own.yaml: is missing', () => append(SETTINGS, 'imagePullSecrets: [own]')],
    ['is used as a pull secret, and its type is Opaque', () => append(SETTINGS, 'imagePullSecrets: [token]')],
    [
      'error: Two-step verification is on and nobody is enrolled',
      () => append('policy.yaml', 'twoStep: { namespaces: [a] }'),
    ],
  ])('finds: %s', (expected, change) => {
    change();
    expect(findings()).toContainEqual(expect.stringContaining(expected));
  });

  test('is content once somebody is enrolled', async () => {
    append('policy.yaml', 'twoStep: { namespaces: [a] }');
    await fork.must(['enroll', 'someone@team.example']);
    expect(findings()).toEqual([]);
  });

  test.each([
    ['sealed/plain.yaml', () => JSON.stringify(SECRET), 'a Secret'],
    ['docs/later.yml', () => `a: b\n---\n${JSON.stringify(SECRET)}`, 'a Secret'],
    ['list.json', () => JSON.stringify({ kind: 'List', items: [SECRET] }), 'a Secret'],
    [
      'typed.json',
      () => JSON.stringify({ kind: 'SecretList', items: [{ data: { a: 'hush' } }] }),
      'a Secret',
    ],
    ['utf16.yaml.bak', () => Buffer.from(`\uFEFF${JSON.stringify(SECRET)}`, 'utf16le'), 'a Secret'],
    ['broken.yaml', () => 'kind: Secret\ndata:\n\ta: [hush', 'a Secret'],
    [TEMPLATE, () => `${fork.read(TEMPLATE)}  VAULT_TOKEN: hush\n`, 'a Secret'],
    ['config.json', () => JSON.stringify({ auths: { 'a.example': { auth: 'hush' } } }), 'a registry login'],
    ['notes.md', () => stranger.key.replace(/^/gm, '    '), 'a private key'],
    ['account.json', () => JSON.stringify({ private_key: stranger.key }), 'a private key'],
  ])('finds plaintext in %s, and does not quote it', (name, content, what) => {
    fork.write(name, content());
    expect(findings()).toContainEqual(expect.stringContaining(`error: ${name}: holds ${what} in plaintext`));
    expect(findings().join()).not.toContain('hush');
  });
});
