/** Verdicts where two features of the policy meet, from a real API server. */
import { MUTATING_POLICY_FLAGS } from '../../rig/admission-policies.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { install } from '../../rig/install.ts';
import { DIGEST, collectionOf, pod, workload } from '../../rig/objects.ts';
import { REGISTRY_TOOLS, startRegistry } from '../../rig/registry.ts';
import { CLUSTER_TOOLS, describeWith } from '../../rig/suite.ts';
import { PUBLIC_KEY, imagesOf, policyOf } from '../registry/fixtures.ts';

describeWith([...CLUSTER_TOOLS, ...REGISTRY_TOOLS], 'two features together', () => {
  let api, installed, registry;
  const create = (body, namespace = 'default') =>
    api.request('POST', `${collectionOf(body, namespace)}?dryRun=All`, { body });
  const statusOf = async (body, namespace = undefined) => (await create(body, namespace)).status;
  beforeAll(async () => {
    api = await startApiServer({
      flags: MUTATING_POLICY_FLAGS,
      users: { engineer: ['system:masters', 'oncall'] },
    });
    await api.call('POST', '/api/v1/namespaces', { metadata: { name: 'prod', labels: { tier: 'prod' } } });
  });
  afterEach(() => installed?.stop());
  afterAll(() => Promise.all([api?.stop(), registry?.stop()]));

  test('where the allowlist warns and signatures are enforced, a signed tag is admitted', async () => {
    registry = await startRegistry();
    const [key, digest] = await Promise.all([
      registry.newKey(),
      registry.push('web:1'),
      registry.push('web:2'),
    ]);
    await registry.sign(`web@${digest}`, key);
    const signatures = [{ images: [registry.host], mode: 'enforce', publicKeys: [key.publicKey] }];
    const images = { mode: 'warn', allow: ['quay.example'], signatures, insecureRegistries: [registry.host] };
    installed = await install(api, policyOf(images));

    const signed = await create(pod(`${registry.host}/web:1`));
    expect(signed).toMatchObject({
      status: 201,
      warnings: [expect.stringContaining('untrusted'), expect.any(String)],
    });
    expect(imagesOf(signed.json())).toEqual([`${registry.host}/web:1@${digest}`]);
    expect((await create(pod(`${registry.host}/web:2`))).json().message).toContain('has no signature');
  });

  test('where the allowlist warns, an image ID does not get past a signature that every image needs', async () => {
    const signatures = [
      { images: ['*'], namespaces: ['prod'], mode: 'enforce', publicKeys: [PUBLIC_KEY] },
      { images: ['quay.example'], mode: 'enforce', publicKeys: [PUBLIC_KEY] },
    ];
    installed = await install(api, policyOf({ mode: 'warn', allow: ['quay.example'], signatures }));
    for (const image of [DIGEST, DIGEST.split(':')[1], 'my_host.example/web:1']) {
      expect((await create(pod(image), 'prod')).json().message).toMatch(/needs a signature.* not a valid/);
      expect([await statusOf(pod(image)), await statusOf(workload('Job', image), 'prod')]).toEqual([
        201, 201,
      ]);
    }
  });

  test('a debug container does not inherit the exception of an image volume that has the same name', async () => {
    const exceptions = [{ image: '*', groups: ['oncall'] }];
    installed = await install(api, policyOf({ allow: ['docker.io/library'], exceptions }));
    const image = 'tools.example/tools:1';
    const body = pod('nginx', { volumes: [{ name: 'tools', image: { reference: image } }] }, { name: 'old' });
    expect((await api.request('POST', collectionOf(body), { body, user: 'engineer' })).status).toBe(201);
    const debug = (image) =>
      api.request('PATCH', `${collectionOf(body)}/old/ephemeralcontainers?dryRun=All`, {
        body: { spec: { ephemeralContainers: [{ name: 'tools', image }] } },
        headers: { 'Content-Type': 'application/strategic-merge-patch+json' },
      });
    expect((await debug(image)).status).toBe(403);
    await installed.stopReplicas();
    expect([(await debug(image)).status, (await debug('busybox')).status]).toEqual([500, 200]);
  });

  describe('with the webhook down', () => {
    const MUTATING = { replicas: 0, settings: { mutatingPolicies: 'v1beta1' } };

    test('where the allowlist warns, a placeholder that nothing replaced still needs its signature', async () => {
      const signatures = [{ images: ['docker.io'], mode: 'enforce', publicKeys: [PUBLIC_KEY] }];
      const images = { mode: 'warn', allow: ['quay.example'], placeholders: ['auto'], signatures };
      installed = await install(api, policyOf(images), { replicas: 0 });
      expect([await statusOf(pod('auto')), await statusOf(workload('Job', 'auto'))]).toEqual([500, 201]);
    });

    test('mutatingPolicies does not add a whenDown: skip sidecar whose image needs the webhook', async () => {
      const images = {
        allow: ['quay.example', 'm.example'],
        mirrors: { 'mirrored.example': 'm.example' },
        pinDigests: ['quay.example/pinned', 'm.example/pinned'],
        signatures: [{ images: ['quay.example/signed'], publicKeys: [PUBLIC_KEY] }],
      };
      const cases = {
        pinned: ['quay.example/pinned:1', false],
        mirrored: ['mirrored.example/pinned:1', false],
        signed: [`quay.example/signed@${DIGEST}`, false],
        digest: [`quay.example/pinned@${DIGEST}`, true],
        plain: ['quay.example/plain:1', true],
      };
      const sidecars = Object.fromEntries(
        Object.entries(cases).map(([name, [image]]) => [
          name,
          { whenDown: 'skip', containers: [{ name, image }] },
        ]),
      );
      installed = await install(api, policyOf(images, { sidecars }), MUTATING);
      for (const [name, [, isAdded]] of Object.entries(cases)) {
        const labels = { [`io.ydzs.admission-registry/inject-${name}`]: 'true' };
        const { status, json } = await create(pod('quay.example/web:1', {}, { labels }));
        expect([name, status, 'initContainers' in (json().spec ?? {})]).toEqual([name, 201, isAdded]);
      }
    });

    test.each([
      ['off', { replicas: 0 }],
      ['on', MUTATING],
    ])(
      'an image placeholder needs no mirror, pin or pull secret, with mutatingPolicies %s',
      async (_, options) => {
        const images = {
          allow: ['m.example', 'quay.example'],
          placeholders: ['auto'],
          mirrors: { 'docker.io': 'm.example/hub' },
          pinDigests: ['docker.io'],
        };
        const pullSecrets = [{ name: 'hub', registries: ['docker.io'] }];
        installed = await install(api, policyOf(images, { pullSecrets }), options);
        // Only validation fails, and by then another webhook would have replaced the placeholder.
        expect((await create(pod('auto'))).json().message).toContain('failed calling webhook "pods.');
        expect((await create(pod('nginx'))).json().message).toContain('failed calling webhook "change-pods.');
      },
    );

    test.each([
      ['everywhere', { tags: 'digest' }, 500],
      ['by label', { namespaces: { 'tier=prod': { tags: 'digest' } } }, 403],
    ])('a template meets tags: digest %s if its Pods will be pinned', async (_, tags, refused) => {
      const images = {
        allow: ['quay.example'],
        pinDigests: ['quay.example/pinned'],
        signatures: [{ images: ['quay.example/signed'], namespaces: ['prod'], publicKeys: [PUBLIC_KEY] }],
        ...tags,
      };
      installed = await install(api, policyOf(images), { replicas: 0 });
      const deployment = (name, more = {}) =>
        workload('Deployment', [], { containers: [{ name: 'app', image: `quay.example/${name}`, ...more }] });
      expect(await statusOf(deployment('pinned:1'), 'prod')).toBe(201);
      expect(await statusOf(deployment('signed:1'), 'prod')).toBe(201);
      expect(await statusOf(deployment('other:1'), 'prod')).toBe(refused);
      expect(await statusOf(deployment('pinned:1', { imagePullPolicy: 'Never' }), 'prod')).toBe(500);
      expect(await statusOf(deployment('signed:1'))).toBe(tags.tags ? 500 : 201);
    });

    test("one tag's exception does not make every pinned image need the webhook where labels decide", async () => {
      const images = {
        namespaces: { 'tier=prod': { allow: ['quay.example'] } },
        pinDigests: ['quay.example'],
        exceptions: [{ image: 'quay.example/tool:1' }],
      };
      installed = await install(api, policyOf(images), { replicas: 0 });
      expect(await statusOf(pod(`quay.example/web:1@${DIGEST}`), 'prod')).toBe(201);
      expect(await statusOf(workload('Deployment', 'quay.example/web:1'), 'prod')).toBe(201);
      expect(await statusOf(pod(`quay.example/web:1@${DIGEST}`))).toBe(403);
      expect(await statusOf(pod(`quay.example/tool:1@${DIGEST}`))).toBe(500);
    });
  });
});
