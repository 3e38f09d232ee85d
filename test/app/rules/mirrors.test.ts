import fc from 'fast-check';
import { formatImage, parseImage } from '../../../app/images/reference.ts';
import { PatternSet } from '../../../app/images/pattern.ts';
import { parsePattern } from '../../../app/images/parse-pattern.ts';
import { parsePolicy } from '../../../app/policy/policy.ts';
import { mirrored, signatureRulesFor } from '../../../app/policy/trust.ts';
import { DIGEST, pod, verdictOn, workload } from '../../rig/objects.ts';
import {
  ORIGINALS,
  PUBLIC_KEY,
  imagesOf,
  messagesOf,
  policyOf,
  unsignedRegistry,
} from '../registry/fixtures.ts';

const mirrors = {
  'docker.io': 'm.example/hub',
  'docker.io/acme': 'm.example/acme',
  'docker.io/direct': 'docker.io/direct',
  'docker.io/library/redis': 'redis.example',
  '*.gcr.io': 'm.example/gcr',
  'corp.example': 'corp.example/cache',
  'old.example': 'new.example',
  'new.example/moved': 'm.example/moved',
};
const allow = ['*.example', 'docker.io/direct', 'quay.io'];
const judge = (object, images = {}, request = {}) =>
  verdictOn(policyOf({ allow, mirrors, ...images }), object, request);

test.each([
  ['nginx', 'm.example/hub/library/nginx'],
  [`Index.Docker.io/library/nginx:1.27@${DIGEST}`, `m.example/hub/library/nginx:1.27@${DIGEST}`],
  ['acme/web:2', 'm.example/acme/web:2'],
  ['acme2/web', 'm.example/hub/acme2/web'],
  ['redis:7', 'redis.example/redis:7'],
  ['eu.gcr.io/team/web', 'm.example/gcr/team/web'],
  ['corp.example/web', 'corp.example/cache/web'],
  ['old.example/web', 'new.example/web'],
  ['old.example/moved/web', 'm.example/moved/web'],
])('%s is pulled as %s, and a second rewrite changes nothing', async (written, pulled) => {
  const { object, findings } = await judge(pod(written));
  expect([imagesOf(object), findings]).toEqual([[pulled], []]);
  expect(JSON.parse(object.metadata.annotations[ORIGINALS])).toEqual({ app: written });
  expect((await judge(object)).object).toBeUndefined();
});

test.each(['direct/web', 'quay.io/team/web'])('%s is left as written', async (image) => {
  expect(await judge(pod(image))).toMatchObject({ changedBy: [], findings: [] });
});

test('init containers and image volumes are rewritten, and the record grows', async () => {
  const spec = {
    initContainers: [{ name: 'init', image: 'busybox' }],
    volumes: [{ name: 'app', image: { reference: 'acme/data' } }],
  };
  const annotations = { team: 'shop', [ORIGINALS]: '{"app":"nginx"}' };
  const { object } = await judge(pod('m.example/hub/library/nginx', spec, { annotations }));
  expect(object.spec.initContainers[0].image).toBe('m.example/hub/library/busybox');
  expect(object.spec.volumes[0].image.reference).toBe('m.example/acme/data');
  expect(object.metadata.annotations).toEqual({
    team: 'shop',
    [ORIGINALS]: '{"app":"nginx","init":"busybox","volume/app":"acme/data"}',
  });
});

test.each(['not JSON', '[1]', 'null', '{"old":[]}', `{"old":"${'x'.repeat(300_000)}"}`])(
  'a record that is not ours is replaced (%#)',
  async (record) => {
    const { object } = await judge(pod('nginx', {}, { annotations: { [ORIGINALS]: record } }));
    expect(object.metadata.annotations[ORIGINALS]).toBe('{"app":"nginx"}');
  },
);

test('an update rewrites only the image that it changes', async () => {
  const { object } = await judge(pod(['nginx:1', 'httpd:2']), {}, { oldObject: pod(['nginx:1', 'httpd:1']) });
  expect(imagesOf(object)).toEqual(['nginx:1', 'm.example/hub/library/httpd:2']);
});

test("an ephemeral container's original goes to the audit log", async () => {
  const request = { oldObject: pod('nginx'), subResource: 'ephemeralcontainers' };
  const { object, auditAnnotations } = await judge(
    pod('nginx', { ephemeralContainers: [{ name: 'debug', image: 'busybox' }] }),
    {},
    request,
  );
  expect(object.spec.ephemeralContainers[0].image).toBe('m.example/hub/library/busybox');
  expect(auditAnnotations).toEqual({ 'original-images': '{"debug":"busybox"}' });
});

test('a template is judged by its mirror, and is not changed', async () => {
  expect(await judge(workload('Deployment', 'nginx'))).toMatchObject({ changedBy: [], findings: [] });
  expect(messagesOf(await judge(workload('Deployment', 'nginx'), { allow: ['docker.io'] }))).toEqual([
    'container "app": image "nginx" (m.example/hub/library/nginx) comes from an untrusted registry',
  ]);
});

test('a denial says how a mirror bears on it', async () => {
  const remedyFor = async (object, images) => (await judge(object, images)).findings[0].remedy;
  expect(await remedyFor(pod('nginx'), { allow: ['docker.io'] })).toBe(
    'Allowed: docker.io. Images of docker.io are pulled from m.example/hub, and judged by that name.',
  );
  expect(
    await remedyFor(pod('nginx'), { allow: ['m.example'], leaveAsWritten: { namespaces: ['default'] } }),
  ).toBe('Allowed: m.example. This image is left as written, so the mirror m.example does not count for it.');
});

describe('a finding on a mirrored Pod names the image as written too', () => {
  const deny = ['docker.io/library/centos'];
  const signatures = [{ images: ['docker.io'], publicKeys: [PUBLIC_KEY] }];
  const both = 'container "app": image "centos:7" (m.example/hub/library/centos:7)';

  test('when it is denied', async () => {
    expect(messagesOf(await judge(pod('centos:7'), { deny }))).toEqual([
      `${both} is on the deny list, under docker.io/library/centos`,
    ]);
  });

  test('when it cannot be pinned, and when it is pinned and unsigned', async () => {
    const messagesWith = async (registry) =>
      messagesOf(
        await verdictOn(policyOf({ allow, mirrors, signatures }), pod('centos:7'), {}, { registry }),
      );
    expect(await messagesWith({ digestOf: () => Promise.reject(new Error('down')) })).toEqual([
      `${both} could not be pinned to a digest: down`,
    ]);
    expect(await messagesWith(unsignedRegistry())).toEqual([
      `container "app": image "centos:7" (m.example/hub/library/centos:7@${DIGEST}) has no signature`,
    ]);
  });

  test('when it is an ephemeral container, whose original no annotation can keep', async () => {
    const object = pod('nginx', { ephemeralContainers: [{ name: 'app-2', image: 'centos:7' }] });
    const request = { oldObject: pod('nginx'), subResource: 'ephemeralcontainers' };
    expect(messagesOf(await judge(object, { deny }, request))).toEqual([
      expect.stringContaining('image "centos:7" (m.example/hub/library/centos:7) is on the deny list'),
    ]);
  });

  test.each(['nginx', 'centos:8', 'not an image'])(
    'unless the record, %s, is stale or forged',
    async (app) => {
      const annotations = { [ORIGINALS]: JSON.stringify({ app }) };
      const object = pod('m.example/hub/library/centos:7', {}, { annotations });
      expect(messagesOf(await judge(object, { deny }))).toEqual([
        expect.stringContaining('image "m.example/hub/library/centos:7" is on the deny list'),
      ]);
    },
  );
});

test('pull secrets go by the mirror', async () => {
  const pullSecrets = [
    { name: 'hub', registries: ['docker.io'] },
    { name: 'mirror', registries: ['m.example'] },
  ];
  const { object } = await verdictOn(policyOf({ allow, mirrors }, { pullSecrets }), pod('nginx'));
  expect(object.spec.imagePullSecrets).toEqual([{ name: 'mirror' }]);
});

test.each([
  ['auto', { placeholders: ['auto'] }, 'is a placeholder'],
  ['nginx', { shortNames: 'deny' }, 'names no registry'],
  ['nginx ', {}, 'is not a valid image name'],
])('a rewrite does not launder "%s"', async (image, images, message) => {
  const verdict = await judge(pod(image), images);
  expect([verdict.changedBy, messagesOf(verdict)]).toEqual([[], [expect.stringContaining(message)]]);
});

test("a node's mirror pod is never patched", async () => {
  const userInfo = { username: 'system:node:a', groups: ['system:nodes'] };
  const object = pod('nginx', {}, { annotations: { 'kubernetes.io/config.mirror': 'x' } });
  expect(await judge(object, {}, { userInfo })).toMatchObject({
    changedBy: [],
    findings: [{ mode: 'warn' }],
  });
});

describe.each(['Pod', 'Deployment'])('the deny list and a %s', (kind) => {
  const deny = ['docker.io/library/centos'];
  test.each(['centos:7', 'm.example/hub/library/centos:7'])('%s stays denied', async (image) => {
    expect(messagesOf(await judge(workload(kind, image), { deny }))).toEqual([
      expect.stringContaining('is on the deny list, under docker.io/library/centos'),
    ]);
  });
  test('an exception follows it', async () => {
    expect(
      (await judge(workload(kind, 'centos'), { deny, exceptions: [{ image: deny[0] }] })).findings,
    ).toEqual([]);
  });
  test('denying all of the source leaves the mirror open', async () => {
    expect((await judge(workload(kind, 'nginx'), { deny: ['docker.io'] })).findings).toEqual([]);
  });
});

test('whatever the mirrors, a rewrite is final and keeps the need for a signature', () => {
  const path = (minLength, maxLength) => fc.array(fc.constantFrom('x', 'y'), { minLength, maxLength });
  const name = (hosts, rest) =>
    fc.tuple(fc.constantFrom(...hosts), rest).map((parts) => parts.flat().join('/'));
  const hosts = ['a.example', 'b.example', 'c.test'];
  const source = name([...hosts, '*.example'], path(0, 2));
  const table = fc.dictionary(source, name(hosts, path(0, 2)), { minKeys: 1, maxKeys: 4 });
  const property = fc.property(table, source, name(hosts, path(3, 4)), (mirrors, signed, written) => {
    let images;
    try {
      ({ images } = parsePolicy(
        policyOf({ allow, mirrors, signatures: [{ images: [signed], publicKeys: [PUBLIC_KEY] }] }),
      ));
    } catch (error) {
      return expect(error.message).toContain('leads in a circle');
    }
    const pulled = parseImage(formatImage(mirrored(parseImage(written), images)));
    expect(mirrored(pulled, images)).toBe(pulled);
    if (new PatternSet([parsePattern(signed)]).match(parseImage(written))) {
      expect(signatureRulesFor(pulled, images)).toHaveLength(1);
    }
  });
  fc.assert(property, { seed: 7, numRuns: 1000 });
});
