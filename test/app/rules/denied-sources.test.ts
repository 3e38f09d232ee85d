/** A `deny` pattern holds for an image as written, also where its mirror's name does not show what was denied. */
import fc from 'fast-check';
import { parsePolicy } from '../../../app/policy/policy.ts';
import { pod, verdictOn, workload } from '../../rig/objects.ts';
import { SEED } from '../../rig/seed.ts';
import { imagesOf, messagesOf, policyOf } from '../registry/fixtures.ts';

const base = { allow: ['m.example'], mirrors: { '*.gcr.io': 'm.example/gcr' }, deny: ['eu.gcr.io'] };
const judge = (object, images = {}, labels = {}) =>
  verdictOn(policyOf({ ...base, ...images }), object, {}, { labelsOf: () => labels });

describe.each(['Pod', 'Deployment'])('in a %s', (kind) => {
  const denied = workload(kind, 'eu.gcr.io/team/web');

  test('a denied host under a wildcard mirror is denied, and its neighbours are not', async () => {
    expect((await judge(denied)).findings).toMatchObject([
      {
        code: 'denied-image',
        mode: 'enforce',
        message: 'container "app": image "eu.gcr.io/team/web" is on the deny list, under eu.gcr.io',
      },
    ]);
    const others = workload(kind, ['us.gcr.io/team/web', 'm.example/gcr/team/web']);
    expect((await judge(others)).findings).toEqual([]);
  });

  test('an entry of images.namespaces denies it only there', async () => {
    const images = { deny: [], namespaces: { 'tier=prod': { deny: ['eu.gcr.io'] } } };
    expect((await judge(denied, images, { tier: 'prod' })).findings).toHaveLength(1);
    expect((await judge(denied, images, { tier: 'dev' })).findings).toEqual([]);
  });

  test.each(['eu.gcr.io', 'eu.gcr.io/team', 'm.example/gcr/team'])(
    'an exception for %s lets it through, and is recorded',
    async (image) => {
      const verdict = await judge(denied, { exceptions: [{ image }] });
      expect(verdict).toMatchObject({ findings: [], exemptions: [{ name: image }] });
      expect(messagesOf(await judge(denied, { exceptions: [{ image, until: '2020-01-01' }] }))).toEqual([
        expect.stringContaining('under eu.gcr.io (its exception ended on 2020-01-01)'),
      ]);
    },
  );

  test('a host with a mirror of its own is denied except through that mirror', async () => {
    const mirrors = { ...base.mirrors, 'eu.gcr.io': 'm.example/eu' };
    expect((await judge(denied, { mirrors })).findings).toEqual([]);
  });

  test('a pattern with a variable is denied under a mirror of one account', async () => {
    const images = {
      mirrors: { 'quay.io/default': 'm.example/quay' },
      namespaces: { default: { deny: ['quay.io/{namespace}/old'] } },
    };
    const object = workload(kind, ['quay.io/default/old', 'quay.io/default/new']);
    expect((await judge(object, images)).findings).toMatchObject([{ image: 'quay.io/default/old' }]);
  });
});

test('in warn mode the Pod is still mirrored', async () => {
  const { object, findings } = await judge(pod('eu.gcr.io/team/web'), { mode: 'warn' });
  expect([imagesOf(object), findings]).toMatchObject([['m.example/gcr/team/web'], [{ mode: 'warn' }]]);
});

test('a sidecar with such an image is refused when the policy is read', () => {
  const sidecars = { logs: { containers: [{ name: 'logs', image: 'eu.gcr.io/team/logs:1' }] } };
  expect(() => parsePolicy(policyOf(base, { sidecars }))).toThrow('is on the deny list, under eu.gcr.io');
});

test('a mirror lifts a denial only if the pattern denies its whole source', async () => {
  const path = (minLength, maxLength) => fc.array(fc.constantFrom('x', 'y'), { minLength, maxLength });
  const name = (hosts, rest) =>
    fc.tuple(fc.constantFrom(...hosts), rest).map((parts) => parts.flat().join('/'));
  const exact = ['a.b.example', 'a.c.example', 'z.a.b.example'];
  const hosts = [...exact, '*.example', '*.b.example', 'a.*.example', '*.*.example'];
  const others = [...exact, 'q.b.example', 'a.q.example', 'q.q.example', 'q.example'];
  const isDenied = async (images, image, kind = 'Pod') =>
    (await judge(workload(kind, image), { allow: ['*'], ...images })).findings.length > 0;
  const cases = fc.tuple(
    name(hosts, path(0, 1)),
    fc.tuple(name(hosts, path(0, 2)), fc.constantFrom('', '', '/x:1')).map((parts) => parts.join('')),
    name(exact, path(3, 3)),
    fc.constantFrom('m.test', 'm.test/cache'),
  );
  const seen = { lifted: 0, kept: 0 };
  for (const [source, pattern, repository, target] of fc.sample(cases, { seed: SEED, numRuns: 600 })) {
    const image = `${repository}:1`;
    const unmirrored = { mirrors: {}, deny: [pattern] };
    if (!(await isDenied(unmirrored, image)) || !(await isDenied({ mirrors: {}, deny: [source] }, image)))
      continue;
    let deniesWholeSource = true;
    for (const host of others) {
      const other = `${source.replace(/^[^/]+/, host)}/other`;
      if (await isDenied({ mirrors: {}, deny: [source] }, other))
        deniesWholeSource &&= await isDenied(unmirrored, other);
    }
    if (!deniesWholeSource || source === pattern) {
      for (const kind of ['Pod', 'Deployment']) {
        const images = { mirrors: { [source]: target }, deny: [pattern] };
        const denied = await isDenied(images, image, kind);
        expect({ images, image, denied }).toEqual({ images, image, denied: !deniesWholeSource });
      }
    }
    seen[deniesWholeSource ? 'lifted' : 'kept']++;
  }
  expect(Math.min(seen.lifted, seen.kept)).toBeGreaterThan(5);
});
