import { synthesize } from '../rig/manifests.ts';

const find = (kind, settings) => synthesize('annotate: true', settings).objects.find((o) => o.kind === kind);

test('by default the pods run on Linux, with a memory limit and no CPU limit', () => {
  const { spec } = find('Deployment', {}).spec.template;
  expect(spec.nodeSelector).toEqual({ 'kubernetes.io/os': 'linux' });
  expect(spec.containers[0].resources).toEqual({
    requests: { cpu: '100m', memory: '128Mi' },
    limits: { memory: '320Mi' },
  });
});

test('the pod settings add to the defaults, and leave the selector alone', () => {
  const settings = {
    resources: { requests: { cpu: 1 }, limits: { memory: '1Gi' } },
    nodeSelector: { pool: 'system' },
    tolerations: [{ key: 'CriticalAddonsOnly', operator: 'Exists' }],
    env: [{ name: 'HTTPS_PROXY', value: 'http://proxy.example:3128' }],
    podLabels: { 'azure.workload.identity/use': true },
    serviceAccountAnnotations: { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::1:role/a' },
  };
  const { selector, template } = find('Deployment', settings).spec;
  expect(selector.matchLabels).toEqual({ 'app.kubernetes.io/name': 'admission-registry' });
  expect(template.metadata.labels).toEqual({
    ...selector.matchLabels,
    'azure.workload.identity/use': 'true',
  });
  expect(template.spec.nodeSelector).toEqual({ 'kubernetes.io/os': 'linux', pool: 'system' });
  expect(template.spec.tolerations).toEqual(settings.tolerations);
  const [{ resources, env }] = template.spec.containers;
  expect(resources).toEqual({ requests: { cpu: '1', memory: '128Mi' }, limits: { memory: '1Gi' } });
  expect(env.map(({ name }) => name)).toEqual(['POD_NAME', 'POD_NAMESPACE', 'HTTPS_PROXY']);
  expect(find('ServiceAccount', settings).metadata.annotations).toMatchObject(
    settings.serviceAccountAnnotations,
  );
});

test('a change of cloud role replaces the pods', () => {
  const templateFor = (role) =>
    JSON.stringify(
      find('Deployment', { serviceAccountAnnotations: role && { 'eks.amazonaws.com/role-arn': role } }).spec
        .template,
    );
  expect(new Set([undefined, 'a', 'a', 'b'].map(templateFor)).size).toBe(3);
});

test.each([
  [
    { resources: { requests: { memory: '1Gi' } } },
    'requests.memory is 1Gi, which is above limits.memory (320Mi)',
  ],
  [{ resources: { limits: { cpu: '50m' } } }, 'requests.cpu is 100m, which is above limits.cpu (50m)'],
  [{ resources: { limits: { memory: '200M' } } }, 'limits.memory must be at least 256Mi'],
  [{ resources: { limits: { memory: '1GB' } } }, 'limits.memory must be a quantity'],
  [{ podLabels: { 'app.kubernetes.io/name': 'other' } }, 'selects the pods'],
  [{ nodeSelector: { version: 1.1 } }, 'Put quotes around a number'],
  [{ tolerations: [{ value: 'a' }] }, 'tolerations[0] needs a key'],
  [{ env: [{ name: 'POD_NAME', value: 'a' }] }, 'env[0] is set by the Deployment'],
  [{ env: [{ name: 'HTTPS_PROXY', value: 'http://me:pass@proxy.example' }] }, 'env[0] holds a password'],
])('synth refuses %j', (settings, message) => {
  expect(() => synthesize('{}', settings)).toThrow(message);
});
