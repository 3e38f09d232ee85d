import { App } from 'cdk8s';
import { load, loadAll } from 'js-yaml';
import { argocdFiles } from '../../../infra/argocd/files.ts';
import { addCharts } from '../../../infra/charts.ts';
import { parseInstallation } from '../../../infra/installation.ts';
import { isWebhookConfiguration } from '../../rig/manifests.ts';
import { EVERYTHING } from '../../cli/checkout/everything.ts';

function synth(policy, settings = {}) {
  const app = new App();
  const installation = parseInstallation(policy, JSON.stringify({ image: 'a.example/a:1', ...settings }));
  addCharts(app, installation);
  const files = Object.entries(argocdFiles(installation, app)).map(([name, text]) => [name, loadAll(text)]);
  return { objects: app.charts.flatMap((chart) => chart.toJson()), ...Object.fromEntries(files) };
}

const waveOf = ({ metadata }) => Number(metadata.annotations['argocd.argoproj.io/sync-wave']);
const kindOf = ({ apiVersion, kind }) =>
  `${apiVersion.includes('/') ? apiVersion.split('/')[0] : ''}/${kind}`;
const listed = (kinds) => kinds.map(({ group, kind }) => `${group}/${kind}`).sort();

test('the project permits what every feature makes and no more, whichever are on', () => {
  const { objects } = synth(EVERYTHING.policy, { ...EVERYTHING.settings, mutatingPolicies: 'v1' });
  const kinds = (namespaced) =>
    objects.filter(({ metadata }) => 'namespace' in metadata === namespaced).map(kindOf);
  const [{ spec }] = synth('annotate: false')['project.yaml'];
  expect(listed(spec.clusterResourceWhitelist)).toEqual([...new Set(kinds(false))].sort());
  expect(listed(spec.namespaceResourceWhitelist)).toEqual(
    [...new Set([...kinds(true), 'bitnami.com/SealedSecret', '/Secret', 'apps/ReplicaSet', '/Pod'])].sort(),
  );
  expect(spec.destinations).toEqual([
    { server: 'https://kubernetes.default.svc', namespace: 'admission-registry' },
  ]);
});

test('the webhook configurations are synced last and deleted first', () => {
  const {
    objects,
    'application.yaml': [application],
  } = synth(EVERYTHING.policy, { ...EVERYTHING.settings, mutatingPolicies: 'v1' });
  const [webhooks, others] = [true, false].map((is) =>
    objects.filter((object) => isWebhookConfiguration(object) === is),
  );
  const pods = others.find(({ kind }) => kind === 'Deployment');
  expect(Math.min(...webhooks.map(waveOf))).toBeGreaterThan(waveOf(pods));
  // The monitoring objects may fail to sync, so they share the last wave, which nothing waits for.
  const later = others.filter((object) => !(waveOf(object) <= Math.min(...webhooks.map(waveOf))));
  const last = Math.max(...webhooks.map(waveOf));
  expect(later.map((object) => [object.kind, waveOf(object)]).sort()).toEqual([
    ['ConfigMap', last],
    ['PrometheusRule', last],
    ['ServiceMonitor', last],
  ]);
  expect(application.metadata.finalizers).toEqual(['resources-finalizer.argocd.argoproj.io']);
  expect(application.spec.syncPolicy).toMatchObject({
    automated: { prune: true, selfHeal: true },
    retry: { limit: -1, refresh: true },
    syncOptions: ['ServerSideApply=true'],
  });
});

test('the root syncs the Sealed Secrets chart only when asked, and never deletes its CRD', () => {
  const included = (files) => files['root.yaml'][1].spec.source.directory.include;
  const managed = synth('{}', { manageSealedSecrets: true });
  expect(included(synth('{}'))).toBe('{project,application}.yaml');
  expect(included(managed)).toBe('{project,application,sealed-secrets}.yaml');
  expect(managed['sealed-secrets.yaml'][1].metadata.finalizers).toBeUndefined();
});

test('only sealed/ passes through the plugin', () => {
  const files = synth('{} # <path:a/data/b#c>', { secretSource: 'vault' });
  const [manifests, sealed] = files['application.yaml'][0].spec.sources;
  expect([manifests.plugin, manifests.directory]).toEqual([undefined, { include: '*.yaml' }]);
  expect([sealed.plugin, sealed.directory]).toEqual([{ name: 'argocd-vault-plugin' }, undefined]);
});

test('the Helm values equal the patch and the plugins', () => {
  const files = synth('{}');
  const [
    {
      configs,
      repoServer: { extraContainers, ...pod },
    },
  ] = files['vault-plugin/helm-values.yaml'];
  expect({ ...pod, containers: extraContainers }).toEqual(
    files['vault-plugin/repo-server-patch.yaml'][0].spec.template.spec,
  );
  const plugins = Object.values(files['vault-plugin/plugins.yaml'][0].data).map((text) => load(text));
  expect(configs.cmp.plugins).toEqual(
    Object.fromEntries(plugins.map(({ metadata, spec }) => [metadata.name, spec])),
  );
});

describe('the settings for managed clusters', () => {
  const policy = 'images: { allow: [gcr.io] }\nannotate: true';
  const podOf = (settings) =>
    synth(policy, settings).objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;

  test('private GKE reaches the default port', () => {
    expect(podOf().containers[0].ports).toMatchObject([{ containerPort: 10250 }]);
  });
  test("EKS may use the node's network, but not the kubelet's port", () => {
    expect(podOf({ hostNetwork: true, port: 9443 })).toMatchObject({
      hostNetwork: true,
      dnsPolicy: 'ClusterFirstWithHostNet',
    });
    expect(() => podOf({ hostNetwork: true })).toThrow('which the kubelet holds');
  });
  test('AKS is told to leave the selectors alone', () => {
    const configurations = synth(policy).objects.filter(isWebhookConfiguration);
    expect(
      configurations.map(({ metadata }) => metadata.annotations['admissions.enforcer/disabled']),
    ).toEqual(['true', 'true']);
  });
  test('OpenShift may assign the user', () => {
    expect(JSON.stringify(podOf())).not.toMatch(/"(runAsUser|runAsGroup|fsGroup)"/);
  });
});
