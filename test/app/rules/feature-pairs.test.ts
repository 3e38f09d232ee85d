/** Verdicts where two features of the policy meet. test/app/gate/feature-pairs.test.ts has those that need an API server. */
import { parsePolicy } from '../../../app/policy/policy.ts';
import { consequenceOf } from '../../../app/rules/engine.ts';
import { simulate } from '../../../app/rules/simulate.ts';
import { DIGEST, pod, verdictOn, workload } from '../../rig/objects.ts';
import { kindOf } from '../../rig/rules.ts';
import { PUBLIC_KEY, imagesOf, policyOf, unsignedRegistry } from '../registry/fixtures.ts';

const WEB = 'ghcr.io/acme/web:1';
const UNREADABLE = { labelsOf: () => Promise.reject(new Error('timed out')) };
const signatures = (mode) => [{ images: ['ghcr.io/acme'], mode, publicKeys: [PUBLIC_KEY] }];
const signedRegistry = (isCommand = false) => ({
  ...unsignedRegistry(isCommand),
  signingOf: async () => ({ kind: 'signed' }),
});
const codesOf = ({ findings }) => findings.map(({ mode, code }) => `${mode} ${code}`);

/** As `check` and `audit` judge an object. With a `registry` it is `--online`. */
function checked(policy, object, { registry = undefined, ...creation } = {}) {
  return simulate(
    { kind: kindOf(object), namespace: 'default', name: 'web', object, ...creation },
    { policy: parsePolicy(policy), labelsOf: () => ({}), now: 0, deadline: Infinity, registry },
  );
}

describe('a signatures entry that enforces, where the allowlist only warns', () => {
  const judge = (images, image, registry) =>
    verdictOn(
      policyOf({ mode: 'warn', signatures: signatures('enforce'), ...images }),
      pod(image),
      {},
      { registry },
    );

  test.each([
    ['untrusted-registry', { allow: ['quay.io'] }, WEB],
    ['denied-image', { allow: ['ghcr.io'], deny: [WEB] }, WEB],
    ['latest-tag', { allow: ['ghcr.io'], tags: 'not-latest' }, 'ghcr.io/acme/web:latest'],
  ])('pins and verifies a tag that is warned about as %s', async (code, images, image) => {
    const verdict = await judge(images, image, signedRegistry());
    expect(codesOf(verdict)).toEqual([`warn ${code}`]);
    expect(imagesOf(verdict.object)).toEqual([`${image}@${DIGEST}`]);
    expect(codesOf(await judge(images, image, unsignedRegistry()))).toContain('enforce signature-missing');
  });

  test.each([
    ['enforce', 'enforce'],
    ['warn', 'warn'],
  ])('no registry is asked about such an image if images.mode is %s and the entry %s', async (mode, own) => {
    const registry = signedRegistry();
    await judge({ mode, allow: ['quay.io'], signatures: signatures(own) }, WEB, registry);
    expect(registry.asked).toEqual([]);
  });

  test.each([
    ['docker.io', ['warn placeholder-image', 'enforce placeholder-image']],
    ['ghcr.io', ['warn placeholder-image']],
  ])(
    'a placeholder that nothing replaced gets past an entry for %s only if that does not cover it',
    async (host, codes) => {
      const entry = { images: [host], mode: 'enforce', publicKeys: [PUBLIC_KEY] };
      const images = { allow: ['ghcr.io'], placeholders: ['auto'], signatures: [entry] };
      expect(codesOf(await judge(images, 'auto', signedRegistry()))).toEqual(codes);
    },
  );

  test('offline, an image that no entry covers needs no labels', async () => {
    const entry = { ...signatures('enforce')[0], namespaces: ['tier=prod'] };
    const policy = policyOf({ mode: 'warn', allow: ['quay.io'], signatures: [entry] });
    const verdict = await verdictOn(policy, pod('quay.io/web:1'), {}, { labelsOf: () => undefined });
    expect(verdict).toMatchObject({ findings: [], unchecked: [] });
  });

  test("check reports a denial of a template's Pods beside a warning about the template", async () => {
    const images = { mode: 'warn', allow: ['quay.io'], leaveAsWritten: { namespaces: ['default'] } };
    const policy = policyOf({ ...images, signatures: signatures('enforce') });
    for (const registry of [signedRegistry(true), undefined]) {
      const verdict = await checked(policy, workload('Deployment', WEB), { registry });
      expect(codesOf(verdict)).toEqual(['warn untrusted-registry', 'enforce digest-required']);
    }
  });
});

test.each([
  ['latest', 1],
  ['1', 0],
])('an exception to not-latest is recorded for the pinned tag %s: %i', async (tag, count) => {
  const exceptions = [{ image: 'ghcr.io/acme/web' }];
  const policy = policyOf({ allow: ['ghcr.io'], tags: 'not-latest', pinDigests: ['ghcr.io'], exceptions });
  const verdict = await verdictOn(policy, pod(`ghcr.io/acme/web:${tag}`), {}, { registry: signedRegistry() });
  expect([codesOf(verdict), verdict.exemptions.length]).toEqual([[], count]);
});

describe("while a namespace's labels cannot be read", () => {
  test.each([
    ['warned', 'warn', { prod: { mode: 'enforce' }, 'tier=dev': { mode: 'audit' } }],
    ['warned', 'warn', { 'pr-*': { mode: 'enforce' }, 'tier=dev': { mode: 'audit' } }],
    ['warned', 'enforce', { 'def*': { mode: 'warn' }, 'tier=dev': { mode: 'audit' } }],
    ['warned', 'audit', { 'tier=prod': { mode: 'warn' } }],
    ['denied', 'warn', { 'def*': { mode: 'audit' }, 'tier=prod': { mode: 'enforce' } }],
    ['denied', 'enforce', { 'tier=dev': { mode: 'warn' } }],
  ])(
    'an image is %s by the strictest mode that labels could give: %s, %j',
    async (result, mode, namespaces) => {
      const policy = policyOf({ mode, allow: ['quay.io'], namespaces });
      expect(consequenceOf(await verdictOn(policy, pod(WEB), {}, UNREADABLE))).toBe(result);
    },
  );

  const sidecar = { namespaces: ['tier=prod'], containers: [{ name: 'proxy', image: 'quay.io/proxy:1' }] };

  test('a required sidecar stops only the updates that change its image', async () => {
    const policy = JSON.stringify({ sidecars: { proxy: { ...sidecar, required: true } } });
    const running = (image, proxy) => pod(image, { initContainers: [{ name: 'proxy', image: proxy }] });
    const update = async (object) =>
      consequenceOf(
        await verdictOn(policy, object, { oldObject: running(WEB, 'quay.io/proxy:1') }, UNREADABLE),
      );
    expect(await update(running('ghcr.io/acme/web:2', 'quay.io/proxy:1'))).toBe('allowed');
    expect(await update(running(WEB, 'quay.io/proxy:2'))).toBe('denied');
  });

  test('a sidecar with whenDown: skip is left out with a warning, and the others are added', async () => {
    const logs = { selector: {}, containers: [{ name: 'logs', image: 'quay.io/logs:1' }] };
    const judge = (whenDown) =>
      verdictOn(
        JSON.stringify({ sidecars: { proxy: { ...sidecar, whenDown }, logs } }),
        pod(WEB),
        {},
        UNREADABLE,
      );
    const { findings, object } = await judge('skip');
    expect(findings).toMatchObject([{ mode: 'warn', message: expect.stringMatching(/"proxy".*timed out/) }]);
    expect(object.spec.initContainers.map(({ name }) => name)).toEqual(['logs']);
    expect(consequenceOf(await judge('refuse'))).toBe('denied');
  });
});

describe('offline, where pinning matters', () => {
  test.each([{ allow: [WEB] }, { allow: ['quay.io'], exceptions: [{ image: WEB }] }])(
    'a running Pod whose allowed tag was pinned is not checked, with %j',
    async (images) => {
      const running = pod(`${WEB}@${DIGEST}`);
      expect(await checked(policyOf({ ...images, pinDigests: ['ghcr.io'] }), running)).toMatchObject({
        findings: [],
        unchecked: [`the digest of ${WEB}`],
      });
      expect(consequenceOf(await checked(policyOf(images), running))).toBe('denied');
    },
  );

  test('a static pod is never pinned, so it does not meet tags: digest', async () => {
    const policy = policyOf({ allow: ['ghcr.io'], tags: 'digest', pinDigests: ['ghcr.io'] });
    const object = pod(WEB, {}, { annotations: { 'kubernetes.io/config.mirror': 'x' } });
    expect(codesOf(await checked(policy, object, { staticPodNode: 'node' }))).toEqual([
      'warn digest-required',
    ]);
  });

  test.each([
    ['Pod', `containers.all(c, c.image.contains('@'))`, 'allowed'],
    ['Pod', `containers.all(c, c.image.endsWith(':1'))`, 'denied'],
    ['Deployment', `containers.all(c, c.image.endsWith(':1'))`, 'denied'],
    ['Deployment', `containers.all(c, c.image.startsWith('ghcr.io/'))`, 'allowed'],
  ])('a rule sees a %s as it does online: %s', async (kind, require, result) => {
    const rules = { images: { kinds: ['Pod'], require, message: 'No.' } };
    const policy = policyOf({ allow: ['ghcr.io'], pinDigests: ['ghcr.io'] }, { rules });
    for (const registry of [signedRegistry(true), undefined])
      expect(consequenceOf(await checked(policy, workload(kind, WEB), { registry }))).toBe(result);
  });
});

describe.each(['Pod', 'Deployment'])('a %s whose image passes through two mirrors', (kind) => {
  const mirrors = { 'docker.io': 'm.example/hub', 'm.example/hub/acme/web': 'n.example/web' };
  const judge = async (images) =>
    consequenceOf(await verdictOn(policyOf({ mirrors, ...images }), workload(kind, 'acme/web:1')));

  test.each(['docker.io/acme', 'docker.io/acme/web'])(
    'is covered by a deny or an exception for %s',
    async (image) => {
      expect(await judge({ allow: ['n.example'], deny: [image] })).toBe('denied');
      expect(await judge({ allow: ['quay.io'], exceptions: [{ image }] })).toBe('allowed');
    },
  );

  test.each(['docker.io', 'm.example/hub/acme/web', 'docker.io/other'])(
    'is not denied by %s',
    async (pattern) => {
      expect(await judge({ allow: ['n.example'], deny: [pattern] })).toBe('allowed');
    },
  );
});

test.each(['', `@${DIGEST}`])(
  "a running Pod's manifest can be applied again after its image's host is denied (pin: %j)",
  async (pin) => {
    const policy = policyOf({
      allow: ['m.example'],
      mirrors: { '*.gcr.io': 'm.example/gcr' },
      deny: ['eu.gcr.io'],
      pinDigests: pin ? ['m.example'] : [],
    });
    const oldObject = pod(`m.example/gcr/web:1${pin}`);
    const update = (image) => verdictOn(policy, pod(image), { oldObject }, { registry: signedRegistry() });
    const again = await update('eu.gcr.io/web:1');
    expect([codesOf(again), imagesOf(again.object)]).toEqual([[], imagesOf(oldObject)]);
    expect(codesOf(await update('eu.gcr.io/web:2'))).toEqual(['enforce denied-image']);
  },
);

describe('a sidecar whose image is left as written is checked by that name when the policy loads', () => {
  const load =
    (images, container = {}, template = {}) =>
    () =>
      parsePolicy(
        policyOf(
          { mirrors: { 'quay.io': 'm.example/quay' }, ...images },
          {
            sidecars: {
              logs: {
                selector: {},
                containers: [{ name: 'logs', image: 'quay.io/logs:1', ...container }],
                ...template,
              },
            },
          },
        ),
      );
  const NEVER = { imagePullPolicy: 'Never' };

  test('with imagePullPolicy: Never', () => {
    expect(load({ allow: ['quay.io'] }, NEVER)).not.toThrow();
    expect(load({ allow: ['m.example'] }, NEVER)).toThrow('comes from an untrusted registry');
    const pinned = { allow: ['quay.io', 'm.example'], tags: 'digest', pinDigests: ['quay.io'] };
    expect(load(pinned)).not.toThrow();
    expect(load(pinned, NEVER)).toThrow('has no digest');
  });

  test('in the namespaces of leaveAsWritten', () => {
    const leaveAsWritten = { namespaces: ['databases'] };
    expect(load({ allow: ['quay.io'], leaveAsWritten }, {}, leaveAsWritten)).not.toThrow();
    expect(load({ allow: ['m.example'], leaveAsWritten }, {}, leaveAsWritten)).toThrow('denied in databases');
    expect(load({ allow: ['m.example'], leaveAsWritten })).toThrow('denied in databases');
    expect(load({ allow: ['m.example'], leaveAsWritten }, {}, { namespaces: ['shop'] })).not.toThrow();
  });
});
