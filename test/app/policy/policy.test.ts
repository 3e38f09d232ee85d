import { webhookPolicyText } from '../../../app/policy/webhook-policy.ts';
import { parseSettings } from '../../../infra/settings.ts';
import { namespaceWith } from '../../../app/policy/namespaces.ts';
import { parsePolicy, policyFromWhitelist } from '../../../app/policy/policy.ts';

const allowed = (policy) => policy.images.allow.patterns.map(({ text }) => text);

test.each(['', '\n', '# nothing yet\n', '---\n', '\ufeff', 'null'])(
  'the empty policy %j is refused',
  (text) => {
    expect(() => parsePolicy(text)).toThrow('policy.yaml:1: is empty');
  },
);

test('a policy of {} turns every feature off', () => {
  const policy = parsePolicy('# nothing yet\n{}');
  expect([policy.images, policy.twoStep, policy.annotate]).toEqual([undefined, undefined, false]);
  expect(policy.exempt.names).toEqual(['kube-system', 'argocd', 'admission-registry']);
});

test("the controller's namespace is exempt whatever the list says", () => {
  expect(parsePolicy('exemptNamespaces: []', 'policy.yaml', 'platform').exempt.names).toEqual(['platform']);
});

test.each([
  ['exemptNamespaces: [cni, tier=system]', 'policy.yaml:1: exemptNamespaces[1] cannot be a label'],
  ['images:\n  alow: [gcr.io]', 'policy.yaml:2: images.alow is not a known key. Did you mean "allow"?'],
  [
    'images:\n  mode: warn\nallow: [gcr.io]',
    'policy.yaml:3: allow is not a known key. It belongs under "images": indent it.',
  ],
  [
    'images:\n  allow:\n    - gcr.io\n    - redis',
    'policy.yaml:4: images.allow[1] "redis" names no registry.',
  ],
  ['images:\n  allow: gcr.io', 'policy.yaml:2: images.allow must be a list'],
  [
    'images:\n  allow: [gcr.io]\n  mode: block',
    'policy.yaml:3: images.mode must be one of: enforce, warn, audit.',
  ],
  ['\nimages:\n  allow: []', 'policy.yaml:2: images allows nothing'],
  ['images:', 'policy.yaml:1: images is blank'],
  ['images:\n  allow: [*.pkg.dev]', 'Put quotes around a pattern that starts with "*".'],
  ['images:\n  deny: [*@sha256:ab]', 'Put quotes around a pattern that starts with "*".'],
  [
    'images:\n  namespaces:\n    team=*: { allow: [ghcr.io/{labels.team}] }',
    'Put quotes around a pattern that has {',
  ],
  [`images:\n  deny: [sha256:${'a'.repeat(64)}]`, 'is a digest alone. For any image that has it, write "*@'],
  ['images:\n  allow: !overide [gcr.io]', 'takes the tags !override and !reset'],
  ['rules:\n  one: { kinds: [Pod], message: No. }', 'policy.yaml:2: rules.one.require is missing.'],
  [
    'images:\n  allow: [gcr.io]\n  allow: [quay.io]',
    'policy.yaml:3: is not valid YAML: duplicated mapping key. This key is also written above.',
  ],
  ['annotate: true\n---\nannotate: false', 'policy.yaml:3:'],
  [
    'images:\n  allow: [gcr.io]\n  exceptions:\n    - { image: quay.io, until: 2027-02-30 }',
    'policy.yaml:4: images.exceptions[0].until must be a date',
  ],
])('%j is refused with its line and a remedy', (source, message) => {
  expect(() => parsePolicy(source)).toThrow(message);
});

test('WHITELIST_REGISTRIES means that allowlist, and the annotation', () => {
  const policy = policyFromWhitelist(' docker.io, gcr.io/ ,');
  expect([allowed(policy), policy.annotate]).toEqual([['docker.io', 'gcr.io'], true]);
});

test.each(['', ' , '])('WHITELIST_REGISTRIES=%j is refused rather than allowing everything', (list) => {
  expect(() => policyFromWhitelist(list)).toThrow('WHITELIST_REGISTRIES is empty');
});

test('a fixed word may have any letter case', () => {
  const { images, sidecars } = parsePolicy(`
images: { allow: [gcr.io], mode: Audit, tags: NOT-LATEST, namespaces: { shop: { mode: Warn } } }
sidecars:
  logs:
    containers: [{ name: logs, image: 'gcr.io/logs:1', imagePullPolicy: ifnotpresent }]`);
  expect([images.mode, images.tags, sidecars[0].containers[0].imagePullPolicy]).toEqual([
    'audit',
    'not-latest',
    'IfNotPresent',
  ]);
  expect(parseSettings('image: gcr.io/a\nsecretSource: Vault').secretSource).toBe('vault');
});

const exceptionWith = (line) =>
  parsePolicy(`images:\n  allow: [gcr.io]\n  exceptions:\n    - image: quay.io\n      ${line}`).images
    .exceptions[0];

test.each([
  '2027-06-30',
  '2027/06/30',
  '2027.6.30',
  '20270630',
  '30 Jun 2027',
  '30-JUN-2027',
  '30th June 2027',
  'June 30, 2027',
  '30/06/2027',
  '30.6.2027',
  '6/30/2027',
])('until: %s has one reading', (date) => {
  expect(exceptionWith(`until: ${date}`).until).toBe('2027-06-30');
});

test.each([
  ['01/06/2027', 'could be 2027-06-01 or 2027-01-06. Write one of those.'],
  ['30/06/27', 'with a four-digit year'],
  ['2027-02-30', 'must be a date that exists'],
  ['2027-13-01', 'must be a date'],
  ['2027-00-10', 'must be a date'],
  ['30 Ju 2027', 'must be a date'],
  ['2027-06-30T00:00:00Z', 'no time of day'],
  ['', 'is blank'],
])('until: %s is refused', (date, message) => {
  expect(() => exceptionWith(`until: ${date}`)).toThrow(message);
});

test.each([
  ['', undefined],
  ["' '", undefined],
  ['4711', '4711'],
  ['SEC-1', 'SEC-1'],
])('reason: %s is taken', (written, reason) => {
  expect(exceptionWith(`reason: ${written}`).reason).toBe(reason);
});

test.each([
  ['tier=prod', 'tier==prod'],
  ['shop', 'kubernetes.io/metadata.name=shop'],
])('of the modes for %s and %s, the stricter holds for the gate and the verdict alike', (first, second) => {
  const namespaces = { [first]: { mode: 'enforce' }, [second]: { mode: 'warn' } };
  const { modes } = parsePolicy(JSON.stringify({ images: { allow: ['gcr.io'], namespaces } })).images;
  expect(modes.in(namespaceWith('shop', { tier: 'prod' }))).toBe('enforce');
  expect(modes.overrides.map(({ mode }) => mode)).toEqual(['enforce']);
});

test('synth and the pods find one revision for a policy, however loosely it is written', () => {
  const written = 'images:\n  mode: Warn # for now\n  allow: [gcr.io]\n  deny:\n';
  const { revision } = parsePolicy(written);
  expect(parsePolicy(webhookPolicyText(written)).revision).toBe(revision);
  expect(parsePolicy('images: { mode: warn, allow: [gcr.io], deny: [] }').revision).toBe(revision);
  expect(parsePolicy(written.replace('gcr.io', 'quay.io')).revision).not.toBe(revision);
});
