/** The requests of the fault suites, grouped by what their verdicts depend on. */
import { REGISTRIES } from '../../rig/clouds.ts';
import { unexpectedAnswers, type Case } from '../../rig/load.ts';
import { DIGEST, pod, workload } from '../../rig/objects.ts';
import { copyOf } from './registries.ts';

const compliant = (make, more = {}): Case => ({ kind: 'compliant', make, ...more });
const changed = (make, change, more = {}): Case => ({ kind: 'changed', make, change, ...more });
const violating = (make, denial, more = {}): Case => ({ kind: 'violating', make, denial, ...more });

const tagged =
  (repository, labels = {}) =>
  (tag) =>
    pod(`${repository}:${tag}`, {}, { labels });
const uncached = (image) => () => pod(copyOf(image));
const AS_WRITTEN = { labels: { operator: 'databases' } };
const WITH_PASSWORD = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'web' },
  data: { password: 'x' },
};

export const REQUIRED_SIDECAR = changed(tagged('nginx', { logs: 'ship' }), '"name":"shipper"');
const OPTIONAL_SIDECAR = changed(tagged('nginx', { profile: 'on' }), '"name":"profiler"');
const IN_WARN_MODE = changed(tagged('evil.test/web'), '', { namespace: 'sandbox', warning: 'untrusted' });

export function trafficFor({ host, privateHost, digests, clouds }) {
  const pinned = (image, more = {}) => changed(uncached(`${host}/${image}`), `@${digests[image]}`, more);
  const signed = `${host}/signed/web:good`;
  const leftAsWritten = `${host}/pinned/web:good`;
  return {
    /** The API server decides these by itself. */
    withoutWebhook: [
      compliant(tagged('nginx')),
      compliant((tag) => workload('StatefulSet', `gcr.io/acme/web:${tag}`)),
      compliant(tagged('ghcr.io/acme/shop/web')),
      compliant(tagged('ghcr.io/acme/preview/pr-7/web'), { namespace: 'pr-7' }),
      compliant(tagged('evil.test/web'), { namespace: 'openshift-dns' }),
      compliant(() => pod(leftAsWritten, {}, AS_WRITTEN), { change: `"image":"${leftAsWritten}"` }),
      violating(tagged('ghcr.io/acme/bank/web'), 'is not allowed in namespace'),
      violating(() => pod('nginx:latest'), 'latest', { namespace: 'payments' }),
      violating((tag) => pod(`nginx:${tag}`, { hostNetwork: true }), 'no-host-network'),
      violating(() => WITH_PASSWORD, 'no-passwords'),
    ],
    /** These call the webhook, and are admitted all the same if it does not answer. */
    failOpen: [
      OPTIONAL_SIDECAR,
      IN_WARN_MODE,
      // The calls that annotate or only record are given up after 2 s, which a busy replica may take.
      compliant((tag) => workload('Deployment', `gcr.io/acme/web:${tag}`)),
      compliant(tagged('quay.io/vendor/tool')),
      compliant(tagged('evil.test/debug'), { user: 'oncall' }),
      compliant(tagged(`${host}/signed/legacy`)),
      compliant(tagged('nginx'), { namespace: 'payments', warning: 'Set a memory limit.' }),
    ],
    /** These need the webhook, and no registry. */
    byWebhook: [
      violating((tag) => pod(['nginx:1', `evil.test/web:${tag}`]), 'untrusted'),
      violating((tag) => workload('CronJob', `gcr.io/acme2/web:${tag}`), 'untrusted'),
      violating(tagged('quay.io/vendor/old'), 'exception'),
      violating(() => pod('nginx:1.14'), 'on the deny list'),
      violating(() => pod(signed, {}, AS_WRITTEN), 'digest'),
      violating(tagged('nginx'), 'two-step', { namespace: 'payments', user: 'developer', dryRun: false }),
      REQUIRED_SIDECAR,
      changed(tagged('registry.acme.example/web'), '"name":"acme-registry"'),
      changed(tagged('hub.example/web'), '"image":"gcr.io/acme/hub/web'),
    ],
    /** The same images each time, so their answers are mostly cached. */
    knownImages: [
      changed(() => pod('vendor.example/web:good'), `"image":"${signed}@${digests['signed/web:good']}"`),
      changed(() => pod(`${host}/attested/web:good`), `@${digests['attested/web:good']}`),
    ],
    /** Apart from the denied digest, each request has a new name, and so goes to the registry. */
    newImages: [
      pinned('pinned/web:good'),
      pinned('signed/web:good'),
      pinned('keyless/web:good'),
      pinned('attested/web:good'),
      violating(() => pod(`${host}/pinned/web:recalled`), 'on the deny list'),
      violating(uncached(`${host}/signed/web:unsigned`), 'has no signature'),
      violating(uncached(`${host}/keyless/web:stranger`), 'has a signature by'),
      violating(uncached(`${host}/attested/web:other-builder`), 'does not meet'),
      pinned('pinned/web:good', { namespace: 'pr-7', warning: 'has no signature' }),
    ],
    /** The registry wants the external pull secret's login, which only some namespaces may use. */
    privateImages: [
      changed(uncached(`${privateHost}/signed/web:good`), '"name":"vendor"'),
      violating(uncached(`${privateHost}/signed/web:good`), 'without credentials', { namespace: 'pr-7' }),
    ],
    cloudImages: Object.values(clouds ? REGISTRIES : {}).map((registry) =>
      changed(uncached(`${registry}/acme/web:1`), `@${DIGEST}`),
    ),
  };
}

/** For a fault in which calls to the webhook may fail: what fails open then only has to be admitted. */
export function mixInOutage(traffic): Case[] {
  const failOpen = traffic.failOpen.map(({ make, namespace, user }) => compliant(make, { namespace, user }));
  return Object.values({ ...traffic, failOpen }).flat();
}

/** While no replica answers, exactly what needs the webhook is refused. */
export async function expectOutage(api, { withoutWebhook, failOpen, ...needWebhook }) {
  const withoutSidecar = compliant(OPTIONAL_SIDECAR.make, { change: '"spec":{"containers":[{"name":"app"' });
  const unexpected = await Promise.all([
    unexpectedAnswers(api, [...withoutWebhook, ...mixInOutage({ failOpen }), withoutSidecar]),
    unexpectedAnswers(api, Object.values(needWebhook).flat(), 'failed'),
  ]);
  expect(unexpected.flat()).toEqual([]);
}

/** Moves the namespace `moved` to another tier. Returns the requests that show whether the replicas know. */
export async function changeLabels(api): Promise<Case[]> {
  await api.call('PATCH', '/api/v1/namespaces/moved', { metadata: { labels: { tier: 'standard' } } });
  return [{ ...REQUIRED_SIDECAR, namespace: 'moved' }];
}
