/** Policies that change Pods, and Pods that meet them in ordinary and in odd ways. */
import fc from 'fast-check';
import { DIGEST } from '../../rig/objects.ts';
import { INJECT, MARK } from '../rules/sidecar-cases.ts';

export const NAMESPACES = { default: {}, shop: { tier: 'prod' }, 'pr-1': {}, lab: { tier: 'lab' } };
/** Users' text, which must stay text. */
const TEXT = '"}] + [JSONPatch{op: "remove"}] // \\u0041 \'\'\'\n  é\u2028😀';

const { constantFrom: oneOf } = fc;
const maybe = (...values) => oneOf(undefined, ...values);
const rarely = (...values) => fc.oneof({ weight: 7, arbitrary: fc.constant(undefined) }, oneOf(...values));
const plain = (value) => JSON.parse(JSON.stringify(value));
const namespaces = maybe(['shop', 'default'], ['tier=prod', 'pr-*'], ['tier=*']);

const template = (name) =>
  fc
    .record({
      namespaces,
      selector: maybe({}, {}, { app: 'web' }),
      required: oneOf(false, false, true),
      native: oneOf(true, true, false),
      mountInInitContainers: fc.boolean(),
      containers: fc.subarray(
        [
          {
            name,
            image: 'quay.io/acme/agent:2',
            args: [TEXT, ''],
            resources: { requests: { cpu: 0.1, memory: 2_000_000_000 } },
            securityContext: { runAsUser: 1000, seccompProfile: { type: 'RuntimeDefault' } },
            volumeMounts: [{ name, mountPath: '/own', readOnly: false }],
          },
          { name: `${name}-2`, image: 'private.example/helper', ports: [{ containerPort: 80 }], env: [] },
        ],
        { minLength: name === 'logs' ? 1 : 0 },
      ),
      volumes: maybe({ name: 'shared', emptyDir: {} }).map((shared) => [{ name }, shared ?? []].flat()),
      volumeMounts: fc.subarray([{ name, mountPath: `/${name}` }]),
      env: fc.subarray([
        { name: `${name}_DIR`, value: TEXT },
        { name: `${name}_URL`, value: '$(HOST)/x' },
        { name: `${name}_POD`, valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      ]),
    })
    .map((one) => ({ ...one, required: one.required && Boolean(one.namespaces ?? one.selector) }));

/** Only odd Pods ask for these, which meet the other templates. */
const ON_REQUEST = {
  'same-env': { env: [{ name: 'logs_DIR', value: '/other' }] },
  'same-container': { containers: [{ name: 'logs', image: 'busybox' }] },
  'same-mount': { volumes: [{ name: 'logs' }], volumeMounts: [{ name: 'logs', mountPath: '/logs' }] },
  'other-mount': { volumeMounts: [{ name: 'data', mountPath: '/logs/' }], mountInInitContainers: true },
  borrows: { volumeMounts: [{ name: 'shared', mountPath: '/shared' }] },
  model: { volumes: [{ name: 'model', image: { reference: 'acme/model:2' } }] },
};
const ODD_MIRRORS = {
  'chain.example': 'docker.io/chain',
  'vendor.example': 'cache.example/vendor',
  '*.gcr.io': 'mirror.example',
};

export const policies = fc
  .record({
    exemptNamespaces: oneOf(['kube-system'], ['kube-system', 'old-*']),
    images: fc.record({
      allow: fc.constant(['docker.io', 'quay.io', 'gcr.io', 'private.example', 'mirror.example']),
      deny: fc.constant(['docker.io/library/evil', 'asia.gcr.io']),
      placeholders: fc.constant(['auto']),
      namespaces: maybe(
        { 'tier=lab': { mode: 'warn' } },
        { 'tier=prod': { deny: ['gcr.io/labs', 'eu.gcr.io'] } },
      ),
      mirrors: fc
        .subarray(
          [
            ['docker.io', 'mirror.example/hub'],
            ['quay.io/acme', 'private.example/quay'],
          ],
          { minLength: 1 },
        )
        .map((usual) => ({ ...Object.fromEntries(usual), ...ODD_MIRRORS })),
      exceptions: fc.constant([
        { image: 'vendor.example/tool' },
        { image: 'vendor.example/ended', until: '2020-01-01' },
        { image: 'vendor.example/lasts', until: '2999-01-01' },
      ]),
      leaveAsWritten: maybe({ namespaces: ['tier=lab'] }, { selector: { app: 'db' } }),
    }),
    sidecars: fc
      .record({ logs: template('logs'), 'a--b': template('a--b'), mesh: template('mesh') })
      .map((usual) => ({ ...usual, ...ON_REQUEST })),
    pullSecrets: fc.tuple(
      fc.record({ name: fc.constant('private'), registries: fc.constant(['private.example']), namespaces }),
      fc.record({ name: fc.constant('hub'), registries: oneOf(['mirror.example'], ['docker.io/acme']) }),
    ),
  })
  .map(plain);

const USUAL_IMAGES = [
  ...['nginx', 'acme/app:1', `redis:7@${DIGEST}`, 'index.docker.io/library/redis', 'quay.io/acme/app'],
  ...['gcr.io/app:1', 'Private.Example/app', 'mirror.example/hub/library/nginx'],
];
const ODD_IMAGES = [
  ...['chain.example/app', 'vendor.example/tool', 'vendor.example/ended', 'vendor.example/lasts'],
  'evil',
  'gcr.io/labs/x',
  'eu.gcr.io/app',
  'asia.gcr.io/app',
  'auto',
  'a b',
  'quay.io/acme',
  'quay.io/acme/agent:1',
];

/** `odd` gives a value only in a Pod that is not ordinary. */
function podsWith(odd) {
  const either = (usual, ...values) => fc.tuple(usual, odd(...values)).map(([one, other]) => other ?? one);
  const container = (name, ...oddNames) =>
    fc.record({
      name: either(fc.constant(name), ...oddNames),
      image: either(oneOf(...USUAL_IMAGES), ...ODD_IMAGES),
      imagePullPolicy: rarely('Never'),
      env: either(
        maybe([{ name: 'HOST', valueFrom: { resourceFieldRef: { resource: 'limits.cpu', divisor: '1m' } } }]),
        [{ name: 'logs_DIR', value: '/tmp' }],
        [
          { name: 'mesh_DIR', value: TEXT },
          { name: 'mesh_DIR', value: TEXT },
        ],
        [{ name: 'logs_DIR', value: TEXT }],
      ),
      envFrom: odd([{ configMapRef: { name: 'own' } }], [{ prefix: 'OWN_', secretRef: { name: 'own' } }]),
      volumeMounts: either(
        maybe([{ name: 'data', mountPath: '/data' }]),
        [{ name: 'data', mountPath: '/logs/' }],
        [{ name: 'logs', mountPath: '/logs' }],
        [
          { name: 'mesh', mountPath: '/mesh' },
          { name: 'data', mountPath: '/mesh/' },
        ],
      ),
    });
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: '1' };
  return fc
    .record({
      metadata: fc.record({
        name: fc.constant('web'),
        namespace: oneOf(...Object.keys(NAMESPACES)),
        ownerReferences: maybe([owner]),
        labels: fc.record({
          app: maybe('web', 'web', 'db'),
          [INJECT]: rarely('Off'),
          [`${INJECT}-logs`]: maybe('true', 'no'),
          ...Object.fromEntries(Object.keys(ON_REQUEST).map((name) => [`${INJECT}-${name}`, odd('true')])),
        }),
        annotations: either(
          maybe({ 'example.com/note': 'kept' }),
          { [MARK]: 'logs,a--b,mesh' },
          { [MARK]: 'mesh' },
          { 'io.ydzs.admission-registry/original-images': '{"old":"busybox"}' },
        ),
      }),
      spec: fc.record({
        nodeSelector: either(maybe({ disk: 'ssd' }), { 'kubernetes.io/os': 'windows' }),
        os: odd({ name: 'windows' }, { name: 'linux' }),
        containers: fc.tuple(container('app', 'mesh'), container('second', 'logs', '7')),
        initContainers: fc.option(fc.tuple(container('setup', 'logs', 'a--b-2')), {
          nil: undefined,
          freq: 2,
        }),
        volumes: either(
          maybe({ name: 'shared', emptyDir: {} }, { name: 'app', image: { reference: 'acme/model:1' } }),
          { name: 'logs', emptyDir: {} },
          { name: 'mesh', configMap: { name: 'own' } },
        ).map((more) => [{ name: 'data', emptyDir: {} }, more ?? []].flat()),
        imagePullSecrets: maybe([{ name: 'own' }], [{ name: 'hub' }]),
      }),
    })
    .map((fields) => plain({ apiVersion: 'v1', kind: 'Pod', ...fields }));
}

export const ordinaryPods = podsWith(() => fc.constant(undefined));
export const oddPods = podsWith(rarely);
