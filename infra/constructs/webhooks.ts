import { k8s } from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import { NAME, PREFIX } from '../../app/kubernetes/names.ts';
import type { Requirement } from '../../app/policy/pod-schema.ts';
import type { Webhook } from '../../app/rules/webhooks.ts';
import { clientConfigs } from '../hosting.ts';
import type { Installation } from '../installation.ts';
import { metadataFor, type Metadata, type Wave } from '../metadata.ts';

/**
 * Without it AKS adds selectors to every webhook. Argo CD would undo them for ever, and they let anyone who may
 * label a namespace `control-plane=true` escape the policy.
 */
const AKS_OPT_OUT = 'admissions.enforcer/disabled';

export interface WebhooksProps {
  readonly installation: Installation;
  readonly webhooks: readonly Webhook[];
}

/** Both webhook configurations. Every default is spelt out, so that Argo CD sees no drift. */
export class Webhooks extends Construct {
  constructor(scope: Construct, id: string, { installation, webhooks }: WebhooksProps) {
    super(scope, id);
    const clientConfig = clientConfigs(installation);
    const mutating = webhooks.filter(({ phase }) => phase === 'mutate');
    const validating = webhooks.filter(({ phase }) => phase === 'validate');
    if (mutating.length > 0) {
      new k8s.KubeMutatingWebhookConfiguration(this, 'mutating', {
        metadata: configurationMetadata('webhooks'),
        webhooks: mutating.map((webhook) => ({
          ...manifestOf(webhook, clientConfig(webhook.path)),
          reinvocationPolicy: webhook.reinvoked ? 'IfNeeded' : 'Never',
        })),
      });
    }
    if (validating.length > 0) {
      // It follows the mutating one, so that it lets nothing new through before the changes for it are in force.
      new k8s.KubeValidatingWebhookConfiguration(this, 'validating', {
        metadata: configurationMetadata('validation'),
        webhooks: validating.map((webhook) => manifestOf(webhook, clientConfig(webhook.path))),
      });
    }
  }
}

export function labelSelectorOf(requirements: readonly Requirement[]): k8s.LabelSelector {
  const matchExpressions = requirements.map(({ values, ...rest }) =>
    values.length > 0 ? { ...rest, values } : rest,
  );
  return requirements.length > 0 ? { matchExpressions } : {};
}

function configurationMetadata(wave: Wave): Metadata {
  const metadata = metadataFor(wave, NAME);
  metadata.annotations[AKS_OPT_OUT] = 'true';
  return metadata;
}

function manifestOf(webhook: Webhook, clientConfig: k8s.WebhookClientConfig): k8s.ValidatingWebhook {
  return {
    name: `${webhook.name}.${PREFIX.slice(0, -1).split('.').reverse().join('.')}`,
    admissionReviewVersions: ['v1'],
    clientConfig,
    rules: [...webhook.resources],
    failurePolicy: webhook.failurePolicy,
    matchPolicy: 'Equivalent',
    sideEffects: webhook.sideEffects ?? 'None',
    timeoutSeconds: webhook.timeoutSeconds ?? 10,
    namespaceSelector: labelSelectorOf(webhook.namespaceSelector),
    objectSelector: labelSelectorOf(webhook.objectSelector),
    matchConditions: webhook.condition
      ? [{ name: 'needs-the-webhook', expression: webhook.condition }]
      : undefined,
  };
}
