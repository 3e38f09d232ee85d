import { hash } from 'node:crypto';
import { ApiObject, Duration, JsonPatch } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import { CERT_DIRECTORY, NAME, POLICY_FILE, PREFIX, TLS_SECRET } from '../../app/kubernetes/names.ts';
import { mapValues } from '../../app/values/map-values.ts';
import type { SecretMount } from '../features/feature.ts';
import { LABELS, metadataFor } from '../metadata.ts';
import type { Settings } from '../settings.ts';
import type { Access } from './access.ts';
import { clientCertificateArgs, mountClientAuthorities } from './client-certificate.ts';
import type { PolicyMap } from './policy-map.ts';

const POLICY_DIRECTORY = '/etc/webhook/policy';
const POD = '/spec/template/spec';

export interface WorkloadProps {
  readonly settings: Settings;
  readonly access: Access;
  readonly policy: PolicyMap;
  readonly secretMounts: readonly SecretMount[];
}

/** The webhook's pods. They set no user id, because OpenShift assigns one. */
export class Workload extends Construct {
  constructor(scope: Construct, id: string, { settings, access, policy, secretMounts }: WorkloadProps) {
    super(scope, id);
    const metadata = metadataFor('workload', NAME, settings.namespace);
    const deployment = new kplus.Deployment(this, 'deployment', {
      metadata,
      replicas: settings.replicas,
      select: false,
      podMetadata: { labels: LABELS, annotations: accountChecksum(settings) },
      strategy: kplus.DeploymentStrategy.rollingUpdate({
        maxSurge: kplus.PercentOrAbsolute.absolute(1),
        // With hostNetwork, the port may be in use on every node until an old pod has stopped.
        maxUnavailable: kplus.PercentOrAbsolute.absolute(settings.hostNetwork ? 1 : 0),
      }),
      // Short, because Argo CD syncs no newer commit, not even a revert, until a stuck rollout has failed.
      progressDeadline: Duration.seconds(120),
      serviceAccount: access.account,
      automountServiceAccountToken: access.hasRights,
      hostNetwork: settings.hostNetwork,
      dns: { policy: settings.hostNetwork ? kplus.DnsPolicy.CLUSTER_FIRST_WITH_HOST_NET : undefined },
    });
    deployment.select(kplus.LabelSelector.of({ labels: LABELS }));

    const container = deployment.addContainer(containerFor(settings));
    container.mount(
      POLICY_DIRECTORY,
      kplus.Volume.fromConfigMap(this, 'policy', policy, { name: 'policy', items: policy.items }),
      {
        readOnly: true,
      },
    );
    [{ secret: TLS_SECRET, path: CERT_DIRECTORY, optional: false }, ...secretMounts].forEach(
      (mount, index) => {
        const name = index === 0 ? 'tls' : `secret-${index}`;
        const secret = kplus.Secret.fromSecretName(this, `${name}-source`, mount.secret);
        const volume = kplus.Volume.fromSecret(this, name, secret, { name, optional: mount.optional });
        container.mount(mount.path, volume, { readOnly: true });
      },
    );
    mountClientAuthorities(this, container, settings);
    ApiObject.of(deployment).addJsonPatch(...extraFields(settings));
    for (const [key, value] of Object.entries(settings.serviceAccountAnnotations)) {
      access.account.metadata.addAnnotation(key, value);
    }

    // The highest value that a user's class may have. GKE allows the system classes only in kube-system.
    new kplus.k8s.KubePriorityClass(this, 'priority', {
      metadata: metadataFor('configuration', NAME),
      value: 1_000_000_000,
      description: 'The admission webhook, which other pods may be waiting for.',
    });
    new kplus.k8s.KubePodDisruptionBudget(this, 'budget', {
      metadata,
      spec: {
        maxUnavailable: kplus.k8s.IntOrString.fromNumber(1),
        selector: { matchLabels: LABELS },
        unhealthyPodEvictionPolicy: 'AlwaysAllow',
      },
    });
  }
}

/** A cloud gives a pod its identity when the pod is created, so a change of role must replace the pods. */
function accountChecksum({ serviceAccountAnnotations }: Settings): Record<string, string> | undefined {
  const entries = Object.entries(serviceAccountAnnotations).sort();
  if (entries.length === 0) return undefined;
  return { [`${PREFIX}service-account`]: hash('sha256', JSON.stringify(entries)).slice(0, 10) };
}

function containerFor(settings: Settings): kplus.ContainerProps {
  const { image, port } = settings;
  const probe = (path: string, seconds: number, failureThreshold: number): kplus.Probe =>
    kplus.Probe.fromHttpGet(path, {
      port,
      scheme: kplus.ConnectionScheme.HTTPS,
      periodSeconds: Duration.seconds(seconds),
      timeoutSeconds: Duration.seconds(5),
      failureThreshold,
    });
  return {
    name: 'webhook',
    image,
    // Lets the pods restart from the node's cache while the registry is down.
    imagePullPolicy: kplus.ImagePullPolicy.IF_NOT_PRESENT,
    args: [
      'serve',
      `--policy=${POLICY_DIRECTORY}/${POLICY_FILE}`,
      `--port=${port}`,
      `--webhook-configuration=${NAME}`,
      ...clientCertificateArgs(settings),
    ],
    ports: [{ name: 'https', number: port }],
    envVariables: {
      POD_NAME: kplus.EnvValue.fromFieldRef(kplus.EnvFieldPaths.POD_NAME),
      POD_NAMESPACE: kplus.EnvValue.fromFieldRef(kplus.EnvFieldPaths.POD_NAMESPACE),
    },
    startup: probe('/healthz', 1, 60),
    readiness: probe('/readyz', 2, 3),
    liveness: probe('/healthz', 10, 6),
  };
}

/** The fields that cdk8s-plus-27 has no property for, and those that the settings give in Kubernetes' own form. */
function extraFields(settings: Settings): JsonPatch[] {
  const { imagePullSecrets, resources, nodeSelector, tolerations, env, podLabels } = settings;
  const spread = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'].map((topologyKey) => ({
    topologyKey,
    maxSkew: 1,
    whenUnsatisfiable: 'ScheduleAnyway',
    labelSelector: { matchLabels: LABELS },
    matchLabelKeys: ['pod-template-hash'],
  }));
  const quantity = (amount: string): kplus.k8s.Quantity => kplus.k8s.Quantity.fromString(amount);
  const pullSecrets = imagePullSecrets.map((name) => ({ name }));
  return [
    // cdk8s adds a label made from this construct's path, so renaming a chart would roll the pods.
    JsonPatch.replace('/spec/template/metadata/labels', { ...podLabels, ...LABELS }),
    JsonPatch.add(`${POD}/securityContext/seccompProfile`, { type: 'RuntimeDefault' }),
    JsonPatch.add(`${POD}/containers/0/securityContext/capabilities`, { drop: ['ALL'] }),
    JsonPatch.add(`${POD}/topologySpreadConstraints`, spread),
    JsonPatch.add(`${POD}/priorityClassName`, NAME),
    JsonPatch.add(`${POD}/nodeSelector`, { 'kubernetes.io/os': 'linux', ...nodeSelector }),
    JsonPatch.add(`${POD}/containers/0/resources`, {
      requests: mapValues(resources.requests, quantity),
      limits: mapValues(resources.limits, quantity),
    }),
    ...env.map((variable) => JsonPatch.add(`${POD}/containers/0/env/-`, variable)),
    ...(tolerations.length > 0 ? [JsonPatch.add(`${POD}/tolerations`, tolerations)] : []),
    ...(pullSecrets.length > 0 ? [JsonPatch.add(`${POD}/imagePullSecrets`, pullSecrets)] : []),
  ];
}
