/** What we are measured against. Each enforces the same list of `host/account` patterns. */
import { existsSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { fetchTls } from '../rig/https.ts';
import { crdFor, pod, reviewOf } from '../rig/objects.ts';
import { eventually, freePort, start, succeed, temporaryFolder } from '../rig/processes.ts';
import { loopbackCertificate } from '../rig/webhook.ts';

const folderOf = (name) => fileURLToPath(new URL(`peers/${name}`, import.meta.url));

export function startGo(patterns: string[], env = {}) {
  return startPeer('/validate', async (folder, port) => {
    await succeed('go', ['build', '-o', folder.file('minimal'), '.'], { cwd: folderOf('go') });
    const args = [`127.0.0.1:${port}`, folder.file('tls.crt'), folder.file('tls.key'), ...patterns];
    return start(folder.file('minimal'), args, { env });
  });
}

/** Pepr serves only once it has its store, so it needs a cluster. */
export function startPepr(api, patterns: string[]) {
  return startPeer('/validate/bench', async (folder, port) => {
    const cwd = folderOf('pepr');
    if (!existsSync(`${cwd}/node_modules`))
      await succeed('npm', ['ci', '--ignore-scripts', '--omit=peer'], { cwd });
    await api.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'pepr-system' } }, PEPR_STORE]);
    await eventually(() => api.call('GET', '/apis/pepr.dev/v1/peprstores'));
    const env = {
      KUBECONFIG: api.kubeconfig(),
      SSL_CERT_PATH: folder.file('tls.crt'),
      SSL_KEY_PATH: folder.file('tls.key'),
      PEPR_API_PATH: 'bench',
    };
    // Its log goes nowhere, so that reading it slows nobody.
    const command = ['-c', 'exec "$@" >/dev/null', 'sh', process.execPath, 'module.cjs', String(port)];
    return start('sh', [...command, ...patterns], { cwd, env });
  });
}

async function startPeer(path, launch) {
  const [folder, tls, port] = [temporaryFolder(), await loopbackCertificate(), await freePort()];
  writeFileSync(folder.file('tls.crt'), tls.cert);
  writeFileSync(folder.file('tls.key'), tls.key);
  const program = await launch(folder, port);
  void program.exited.then(folder.remove);
  const url = `https://127.0.0.1:${port}${path}`;
  await program.ready(async () => (await fetchTls(url, { ca: tls.ca, body: reviewOf(pod('x')) })).json());
  return { ...program, url, tls };
}

/** A webhook entry that calls a peer for the pods of one namespace. */
export function entryFor({ url, tls }, namespace: string) {
  return {
    name: `${namespace}.bench.example`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url, caBundle: btoa(tls.ca) },
    namespaceSelector: only(namespace),
    rules: [POD_RULE],
  };
}

/** One look-up an image. Unlike the gate, it does not see that a name is well formed. */
export function vapFor(patterns: string[], namespace: string) {
  const images = [
    ...['containers', 'initContainers', 'ephemeralContainers'].map(
      (list) => `object.spec.?${list}.orValue([]).map(c, c.image)`,
    ),
    'object.spec.?volumes.orValue([]).map(v, has(v.image), v.image.reference)',
  ];
  const expression = `(${images.join(' + ')}).all(i, i.find('^[^/]+/[^/]+') in ${JSON.stringify(patterns)})`;
  const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: namespace } };
  const matchConstraints = { namespaceSelector: only(namespace), resourceRules: [POD_RULE] };
  return [
    {
      ...common,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints, validations: [{ expression, message: 'untrusted' }] },
    },
    {
      ...common,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: namespace, validationActions: ['Deny'] },
    },
  ];
}

const only = (namespace) => ({ matchLabels: { 'kubernetes.io/metadata.name': namespace } });

const POD_RULE = {
  operations: ['CREATE', 'UPDATE'],
  apiGroups: [''],
  apiVersions: ['v1'],
  resources: ['pods'],
};

const PEPR_STORE = crdFor('pepr.dev', 'PeprStore', { 'x-kubernetes-preserve-unknown-fields': true });
