import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { load } from 'js-yaml';
import { readClusterPolicy, readClusterSettings } from '../../infra/cluster-config.ts';
import { clusterJsonSchema } from '../../infra/cluster-schema.ts';
import { chooseCluster, clustersIn } from '../../infra/clusters.ts';
import { withChanges } from '../../infra/fork-files.ts';
import { readInstallations } from '../../infra/installation.ts';
import { configsOf } from '../../scripts/build-function.ts';
import { ROOT } from '../rig/processes.ts';

const BASE = `images:
  mode: warn
  allow: [gcr.io, quay.io]
  namespaces:
    shop: { allow: [shop.example] }
pullSecrets:
  - { name: one, registries: [one.example] }
  - { name: two, registries: [two.example] }
annotate: true
`;
const SETTINGS = 'image: registry.example/admission-registry:1\n';
const PAIR = 'sealed/admission-registry-tls.yaml';

const forkOf = (files) =>
  withChanges(
    { read: () => undefined, list: () => [] },
    { 'policy.yaml': BASE, 'infra/settings.yaml': SETTINGS, ...files },
  );
const prod = (text, files = {}) =>
  readClusterPolicy(forkOf({ 'clusters/prod.yaml': text, ...files }), 'prod');
const merged = (policy) => load(prod(`policy: ${policy}`).policyText);

describe('merging', () => {
  test('maps merge, lists add up without repeats, and scalars are replaced', () => {
    const { images } = merged(
      '{ images: { mode: Enforce, allow: [quay.io, ghcr.io], namespaces: { db: { mode: audit } } } }',
    );
    expect(images).toEqual({
      mode: 'enforce',
      allow: ['gcr.io', 'quay.io', 'ghcr.io'],
      namespaces: { db: { mode: 'audit' }, shop: { allow: ['shop.example'] } },
    });
  });

  test("an item replaces the base's item of the same name, in its place", () => {
    expect(merged('{ pullSecrets: [{ name: one, registries: [new.example] }] }').pullSecrets).toEqual([
      { name: 'one', registries: ['new.example'] },
      { name: 'two', registries: ['two.example'] },
    ]);
  });

  test('!override replaces a list, a map or a scalar', () => {
    expect(merged('{ images: { allow: !override [ghcr.io] } }').images.allow).toEqual(['ghcr.io']);
    expect(merged('{ images: !override { allow: [ghcr.io] } }').images).toEqual({ allow: ['ghcr.io'] });
    expect(merged('{ annotate: !override false }').annotate).toBe(false);
  });

  test.each(['!reset', '!reset null', '!reset []', '!reset {}'])('%s removes a key', (tag) => {
    expect(Object.keys(merged(`\n  pullSecrets: ${tag}\n`))).toEqual(['annotate', 'images']);
  });

  test('a blank key adds nothing, and a blank !override empties the list', () => {
    expect(merged('\n  images:\n    allow:\n    # - ghcr.io\n').images.allow).toEqual(['gcr.io', 'quay.io']);
    expect(
      merged('\n  images:\n    namespaces:\n      shop:\n        allow: !override\n').images.namespaces,
    ).toEqual({
      shop: { allow: [] },
    });
    for (const text of ['{}', 'policy:\nsettings:\n'])
      expect(load(prod(text).policyText)).toEqual(load(BASE));
  });

  test('adding an exempt namespace keeps those that the base has by default', () => {
    expect(merged('{ exemptNamespaces: [cni] }').exemptNamespaces).toEqual(['kube-system', 'argocd', 'cni']);
    expect(merged('{ exemptNamespaces: !override [cni] }').exemptNamespaces).toEqual(['cni']);
  });

  test("moving lines to the base, and editing its comments, leaves the cluster's policy as it was", () => {
    const before = prod('policy: { audit: {}, images: { allow: [ghcr.io], deny: [gcr.io/old] } }');
    const promoted = `# Promoted\naudit: {}\n${BASE.replace('quay.io]', 'quay.io, ghcr.io]').replace('images:', 'images:\n  deny: [gcr.io/old]')}`;
    expect(prod('policy:', { 'policy.yaml': promoted }).policyText).toBe(before.policyText);
  });

  test('sidecars keep their order', () => {
    const sidecar = (name) => `${name}: { containers: [{ name: ${name}, image: gcr.io/${name} }] }`;
    expect(Object.keys(merged(`{ sidecars: { ${sidecar('z')}, ${sidecar('a')} } }`).sidecars)).toEqual([
      'z',
      'a',
    ]);
  });
});

describe('an error names the file and line that the value came from', () => {
  test.each([
    [
      'policy:\n  images:\n    allow:\n      - ghcr.io\n      - 7\n',
      'clusters/prod.yaml:5: policy.images.allow[1] must be text',
    ],
    [
      'policy:\n  images:\n    alow: []\n',
      'clusters/prod.yaml:3: policy.images.alow is not a known key. Did you mean "allow"?',
    ],
    [
      'policy:\n  images: !override\n    mode: loud\n',
      'clusters/prod.yaml:3: policy.images.mode must be one of',
    ],
    [
      'policy:\n  anotate: !reset\n',
      'clusters/prod.yaml:2: policy.anotate has !reset, but the base has no such key',
    ],
    [
      'policy:\n  images:\n    allow: [!reset gcr.io]\n',
      'clusters/prod.yaml:3: policy.images.allow[0] has !reset, which only',
    ],
    ['# Nothing\n', 'clusters/prod.yaml:1: is empty'],
    ['policy: !reset\n', 'clusters/prod.yaml:1: policy has !reset'],
    ['\nimages: {}\n', 'clusters/prod.yaml:2: images is not a known key'],
    ['settings:\n  namespace: Big\n', 'clusters/prod.yaml:2: settings.namespace must be'],
  ])('%j', (text, message) => {
    expect(() => prod(text)).toThrow(message);
  });

  test("a change to a misspelt rule suggests the base's, and a whole new rule may have a similar name", () => {
    const rule = '{ kinds: [Pod], require: has(object.spec), message: No. }';
    const base = { 'policy.yaml': `rules: { owner-label: ${rule} }` };
    expect(() => prod('policy: { rules: { owner-lable: { mode: warn } } }', base)).toThrow(
      'clusters/prod.yaml:1: policy.rules.owner-lable is not a rule of the base. Did you mean "owner-label"?',
    );
    for (const tag of ['', '!override'])
      expect(prod(`policy: { rules: { owner-labels: ${tag} ${rule} } }`, base).policy.rules).toHaveLength(2);
  });

  test('also when that is the base', () => {
    const text = 'policy: { images: { allow: [ghcr.io] } }';
    expect(() => prod(text, { 'policy.yaml': BASE.replace('quay.io', '7') })).toThrow(
      'policy.yaml:3: images.allow[1]',
    );
    expect(() => prod(text, { 'policy.yaml': '' })).toThrow('policy.yaml:1: is empty');
    const { placeOf } = prod(text);
    expect([1, 2].map((index) => placeOf(['images', 'allow', index]))).toEqual([
      'policy.yaml:3',
      'clusters/prod.yaml:1',
    ]);
  });
});

describe('settings', () => {
  const settingsOf = (own) =>
    readClusterSettings(
      forkOf({
        'infra/settings.yaml': `${SETTINGS}replicas: 3\ndestination: hub\n`,
        'clusters/prod.yaml': `settings: ${own}`,
      }),
      'prod',
    );

  test('are inherited, except for the destination and the folder in Vault', () => {
    expect(settingsOf('{}')).toMatchObject({
      replicas: 3,
      destination: undefined,
      vaultPath: 'secret/data/admission-registry/prod',
    });
    const own = { replicas: 5, destination: 'eu', vaultPath: 'kv/data/prod' };
    expect(settingsOf(JSON.stringify(own))).toMatchObject(own);
  });

  const hosted = (url) => `settings:\n  function: { url: 'https://${url}', hiddenPath: ${'a'.repeat(32)} }\n`;
  const withTwo = (a, b) =>
    forkOf({ 'policy.yaml': 'annotate: true', 'clusters/a.yaml': a, 'clusters/b.yaml': b });

  test('may not give two clusters one destination or one function', () => {
    const shared = (text) => () => readInstallations(withTwo(text, text));
    expect(shared('settings:\n  destination: eu')).toThrow(
      'clusters/b.yaml:2: settings.destination is eu for both a and b.',
    );
    expect(shared(hosted('one.example'))).toThrow(
      'clusters/b.yaml:2: settings.function.url is https://one.example for both',
    );
    expect(shared('settings:\n  destination: in-cluster')()).toHaveLength(2);
  });

  test('that a function cannot serve are refused at their line', () => {
    const files = withTwo(`${hosted('a.example')}policy:\n  audit: {}\n`, '{}');
    expect(() => configsOf(files)).toThrow('clusters/a.yaml:4: audit cannot work in a function');
  });

  test('give each function a package with its own policy', () => {
    const configs = configsOf(withTwo(`${hosted('a.example')}policy: { annotate: false }`, '{}'));
    expect(configs).toEqual([['dist/function-a', expect.objectContaining({ policy: 'annotate: false\n' })]]);
  });
});

describe('the clusters of a fork', () => {
  const named = { 'clusters/prod.yaml': '', 'clusters/._prod.yaml': '', 'clusters/README.md': '' };

  test('include the default one if it is alone, or once init has run for it', () => {
    expect(clustersIn(forkOf({}))).toEqual(['default']);
    expect(clustersIn(forkOf(named))).toEqual(['prod']);
    expect(clustersIn(forkOf({ ...named, [PAIR]: 'io.ydzs.admission-registry/example: "true"' }))).toEqual([
      'prod',
    ]);
    expect(clustersIn(forkOf({ ...named, [PAIR]: 'kind: SealedSecret' }))).toEqual(['default', 'prod']);
    expect(clustersIn(forkOf({ ...named, 'infra/settings.yaml': 'function: {}' }))).toEqual([
      'default',
      'prod',
    ]);
  });

  test('are never guessed among', () => {
    const two = forkOf({ ...named, 'clusters/dev.yaml': '' });
    expect(chooseCluster(forkOf(named), undefined)).toBe('prod');
    expect(() => chooseCluster(two, undefined)).toThrow('Choose one with --cluster: dev, prod.');
    expect(() => chooseCluster(two, 'default')).toThrow('has no cluster "default". It has: dev, prod.');
  });

  test.each(['prod.yml', 'Prod.yaml', 'prod copy.yaml', 'default.yaml', 'vault-plugin.yaml'])(
    'cannot be in %s',
    (file) => {
      expect(() => clustersIn(forkOf({ [`clusters/${file}`]: '' }))).toThrow(`clusters/${file}: `);
    },
  );
});

test("the editors' schema is fresh, takes a part of a map, and knows the keys", () => {
  const schema = JSON.parse(readFileSync(join(ROOT, 'infra/cluster.schema.json'), 'utf8'));
  expect(schema).toEqual(JSON.parse(JSON.stringify(clusterJsonSchema())));
  const isValid = new Ajv({ strict: false, validateFormats: false, unicodeRegExp: false }).compile(schema);
  expect(isValid({ policy: { twoStep: { window: '5m' } }, settings: { replicas: 3 } })).toBe(true);
  expect(isValid({ policy: null, settings: null })).toBe(true);
  expect(isValid({ settings: { replica: 3 } })).toBe(false);
});
