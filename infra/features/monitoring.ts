/** Hands the metrics, the alerts and the dashboard to a Prometheus Operator and a Grafana that are there already. */
import { readFileSync } from 'node:fs';
import { ApiObject } from 'cdk8s';
import { k8s } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { load } from 'js-yaml';
import { NAME, NAMESPACE_NAME_LABEL } from '../../app/kubernetes/names.ts';
import { runsPods } from '../hosting.ts';
import type { Installation } from '../installation.ts';
import { LABELS, metadataFor, type Metadata } from '../metadata.ts';
import type { Feature } from './feature.ts';

const CA_MAP = `${NAME}-ca`;
/** The rules that need no metrics of ours, and so also suit a webhook that runs outside the cluster. */
const API_SERVER_GROUP = `${NAME}-api-server`;

export const monitoring: Feature = (installation) => {
  const { monitoring: wanted, apiServerCidrs } = installation.settings;
  if (!wanted) return undefined;
  const pods = runsPods(installation);
  const parts = [
    pods && wanted.serviceMonitor && addServiceMonitor,
    pods && apiServerCidrs.length > 0 && admitPrometheus,
    wanted.alerts && addAlerts,
    wanted.dashboard && addDashboard,
  ];
  return { objects: parts.flatMap((add) => (add ? (scope: Construct) => add(scope, installation) : [])) };
};

/** Prometheus calls each pod by its address, so it is told the name on the certificate, and who signed it. */
function addServiceMonitor(scope: Construct, installation: Installation): void {
  const { settings, caBundle = '' } = installation;
  new k8s.KubeConfigMap(scope, 'metrics-ca', {
    metadata: metadataFor('configuration', CA_MAP, settings.namespace),
    data: { 'ca.crt': Buffer.from(caBundle, 'base64').toString() },
  });
  const tlsConfig = {
    serverName: `${NAME}.${settings.namespace}.svc`,
    ca: { configMap: { name: CA_MAP, key: 'ca.crt' } },
  };
  addOperatorObject(scope, installation, 'ServiceMonitor', {
    selector: { matchLabels: LABELS },
    // Without honorLabels, the audit's `namespace` label would be replaced by our own namespace.
    endpoints: [{ port: 'https', scheme: 'https', path: '/metrics', honorLabels: true, tlsConfig }],
  });
}

function admitPrometheus(scope: Construct, { settings }: Installation): void {
  const matchLabels = { [NAMESPACE_NAME_LABEL]: settings.monitoring!.prometheusNamespace };
  const ports = [{ protocol: 'TCP', port: k8s.IntOrString.fromNumber(settings.port) }];
  new k8s.KubeNetworkPolicy(scope, 'metrics-ingress', {
    metadata: metadataFor('workload', `${NAME}-metrics`, settings.namespace),
    spec: {
      podSelector: { matchLabels: LABELS },
      policyTypes: ['Ingress'],
      ingress: [{ ports, from: [{ namespaceSelector: { matchLabels } }] }],
    },
  });
}

function addAlerts(scope: Construct, installation: Installation): void {
  const { groups } = load(shipped('alerts.yaml')) as { groups: { name: string }[] };
  addOperatorObject(scope, installation, 'PrometheusRule', {
    groups: groups.filter(({ name }) => runsPods(installation) || name === API_SERVER_GROUP),
  });
}

function addDashboard(scope: Construct, installation: Installation): void {
  const metadata = lastWave(installation, `${NAME}-dashboard`);
  new k8s.KubeConfigMap(scope, 'dashboard', {
    metadata: { ...metadata, labels: { grafana_dashboard: '1', ...metadata.labels } },
    data: { [`${NAME}.json`]: JSON.stringify(JSON.parse(shipped('dashboard.json'))) },
  });
}

function addOperatorObject(scope: Construct, installation: Installation, kind: string, spec: object): void {
  const metadata = lastWave(installation, NAME);
  metadata.annotations['argocd.argoproj.io/sync-options'] = 'SkipDryRunOnMissingResource=true';
  new ApiObject(scope, kind, { apiVersion: 'monitoring.coreos.com/v1', kind, metadata, spec });
}

/** No wave waits for these, so a cluster that lacks the operator still gets its webhook. */
function lastWave({ settings }: Installation, name: string): Metadata {
  const metadata = metadataFor('validation', name, settings.namespace);
  return { ...metadata, labels: { ...metadata.labels, ...settings.monitoring!.labels } };
}

function shipped(name: string): string {
  return readFileSync(new URL(`../../monitoring/${name}`, import.meta.url), 'utf8');
}
