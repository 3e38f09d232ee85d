/** Policies, namespaces and workloads from a small vocabulary of names, globs, labels, tags and digests. */
import fc from 'fast-check';
import { DIGEST, workload } from '../../rig/objects.ts';
import { PUBLIC_KEY } from '../registry/fixtures.ts';

const { constantFrom: oneOf } = fc;
const OTHER_DIGEST = `sha256:${'cd'.repeat(32)}`;

export const LABELS_BY_NAMESPACE = {
  plain: {},
  shop: { tier: 'prod', team: 'shop' },
  ops: { tier: 'dev', team: 'ops', 'acme.example/unit': 'shop' },
  'pr-1': { team: 'Shop' },
  'pr-2': { tier: 'prod', team: '' },
  'pr-shop-x': { team: 'a.b', tier: 'dev' },
};

const selector = oneOf(
  'shop',
  'ops',
  'pr-1',
  'pr-*',
  '*-2',
  'tier=prod',
  'tier=dev',
  'tier=*',
  'team=*',
  'team=shop',
  'team=',
);
const mode = oneOf('enforce', 'enforce', 'enforce', 'warn', 'audit');
const tags = oneOf('any', 'not-latest', 'digest');
const version = oneOf('', '', '', '', ':1', ':latest', `@${DIGEST}`);
const PLAIN = [
  'ghcr.example/acme',
  'ghcr.example/acme/shop',
  'ghcr.example/preview',
  'docker.io/library',
  'docker.io/library/redis',
  '1.dkr.ecr.*.aws.example',
  '*.ecr.*.aws.example/acme',
  '*.example/ops',
  'cache.example',
  '*',
];
const VARIABLE = [
  'ghcr.example/acme/{labels.team}',
  'ghcr.example/{namespace}',
  'ghcr.example/acme/{labels.acme.example/unit}/web',
  '*.example/{labels.team}',
];
/** What follows a host's colon is a port, so a bare host takes no `:latest`. */
const patternFrom = (starts) =>
  fc.tuple(oneOf(...starts), version).map((parts) => parts.join('').replace(/^([^/]{2,}):latest$/, '$1'));
const patterns = (starts, maxLength, minLength = 0) =>
  fc.array(patternFrom(starts), { minLength, maxLength });
const some = (fields) => fc.record(fields, { requiredKeys: [] });

const entry = some({
  mode,
  tags,
  allow: patterns([...PLAIN, ...VARIABLE, ...VARIABLE], 3),
  deny: patterns([...PLAIN.slice(0, -1), ...VARIABLE], 1),
});
const exception = fc.record(
  {
    image: patternFrom(PLAIN),
    namespaces: fc.array(selector, { minLength: 1, maxLength: 2 }),
    until: oneOf('2020-01-01', '2999-01-01'),
    groups: oneOf(['oncall'], ['nobody']),
  },
  { requiredKeys: ['image'] },
);

export const estatePolicies = fc.record({
  exemptNamespaces: fc.constant(['kube-system']),
  images: fc.record(
    {
      allow: patterns(PLAIN.slice(0, -1), 3, 1),
      namespaces: fc.dictionary(selector, entry, { minKeys: 3, maxKeys: 6, noNullPrototype: true }),
      mode: oneOf('enforce', 'enforce', 'enforce', 'warn'),
      tags: oneOf('any', 'any', 'not-latest', 'digest'),
      deny: patterns(PLAIN.slice(0, -1), 1),
      exceptions: fc.array(exception, { maxLength: 2 }),
      mirrors: oneOf(
        { 'docker.io': 'cache.example/hub' },
        { 'docker.io/library/redis': 'cache.example', '*.aws.example': 'ghcr.example/acme' },
      ),
    },
    { requiredKeys: ['allow', 'namespaces'] },
  ),
});

const PINNABLE = PLAIN.slice(0, -1);

/** Pinning decides whether a template meets `tags`, and whether a digest may stand beside an allowed tag. */
export const pinningPolicies = fc
  .tuple(
    estatePolicies,
    fc.record(
      {
        tags: oneOf('digest', 'digest', 'not-latest'),
        pinDigests: fc.subarray(PINNABLE, { minLength: 1 }),
        signatures: fc
          .tuple(fc.subarray(PINNABLE, { minLength: 1 }), selector)
          .map(([images, one]) => [{ images, namespaces: [one], publicKeys: [PUBLIC_KEY] }]),
        leaveAsWritten: selector.map((one) => ({ namespaces: [one] })),
      },
      { requiredKeys: ['tags', 'pinDigests'] },
    ),
  )
  .map(([policy, pins]) => ({
    ...policy,
    images: { ...policy.images, ...pins, allow: [...policy.images.allow, 'ghcr.example/acme'] },
  }));

const HOSTS = ['ghcr.example', '1.dkr.ecr.eu.aws.example', '*.eu.aws.example', '*.ecr.*.aws.example'];

/** One mirror serves many hosts, and some of those are denied. */
export const deniedSourcePolicies = fc.record({
  images: fc.record({
    allow: fc.constant(['cache.example', 'docker.io']),
    mirrors: oneOf(
      {},
      { 'ghcr.example/preview': 'cache.example/preview' },
      { 'ghcr.example/shop': 'ghcr.example/shop' },
    ).map((closer) => ({
      '*.example': 'cache.example/all',
      'ghcr.example/acme/shop': 'cache.example/shop',
      ...closer,
    })),
    deny: fc.subarray(HOSTS.slice(1), { minLength: 1, maxLength: 1 }),
    namespaces: fc.dictionary(
      selector,
      fc.record({ deny: fc.subarray([...HOSTS, 'ghcr.example/acme/{labels.team}/web'], { minLength: 2 }) }),
      { minKeys: 3, maxKeys: 4, noNullPrototype: true },
    ),
    exceptions: fc.tuple(exception, oneOf(...HOSTS)).map(([one, image]) => [{ ...one, image }]),
  }),
});

const image = fc
  .tuple(
    oneOf(
      ...['shop', 'shop/web', 'shop2', 'ops', 'a.b/web', 'axb'].map((path) => `ghcr.example/acme/${path}`),
      ...[
        'ghcr.example/preview/web',
        'ghcr.example/shop/web',
        'ghcr.example/pr-1',
        'GHCR.example/ops/web',
        'ghcr.example/acme',
      ],
      ...[
        '1.dkr.ecr.eu.aws.example/acme/web',
        '2.dkr.ecr.eu.aws.example/acme',
        '1.dkr.ecr.a.b.aws.example/web',
      ],
      ...['redis', 'nginx', 'cache.example/hub/library/redis', 'evil.test/web'],
    ),
    oneOf('', ':1', ':1', ':2', ':latest', `@${DIGEST}`, `:1@${DIGEST}`, `:1@${OTHER_DIGEST}`),
  )
  .map((parts) => parts.join(''));

export const estateRequests = fc
  .tuple(
    oneOf('Pod', 'Pod', 'Deployment', 'CronJob'),
    image,
    oneOf(...Object.keys(LABELS_BY_NAMESPACE)),
    oneOf('admin', 'admin', 'oncall'),
  )
  .map(([kind, image, namespace, user]) => ({ object: workload(kind, image, {}, { namespace }), user }));
