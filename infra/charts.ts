/** The objects that Argo CD syncs, as one chart for each file in infra/manifests/. */
import { hash } from 'node:crypto';
import { ApiObject, Chart, JsonPatch, type App } from 'cdk8s';
import type { Construct } from 'constructs';
import { PREFIX } from '../app/kubernetes/names.ts';
import { needsRegistry } from '../app/policy/trust.ts';
import { RULES } from '../app/rules/rules.ts';
import type { Webhook } from '../app/rules/webhooks.ts';
import { Access } from './constructs/access.ts';
import { addLabelCheck } from './constructs/label-check.ts';
import { addMutatingPolicy } from './constructs/mutating-policies.ts';
import { Network } from './constructs/network.ts';
import { PolicyMap } from './constructs/policy-map.ts';
import { Webhooks } from './constructs/webhooks.ts';
import { Workload } from './constructs/workload.ts';
import { needsOf } from './features/features.ts';
import { gateOf } from './gate.ts';
import { runsPods } from './hosting.ts';
import type { Installation } from './installation.ts';

/** Returns the notes that synth should print. */
export function addCharts(app: App, installation: Installation, gate = gateOf(installation)): string[] {
  const { settings, policy } = installation;
  const needs = needsOf(installation);
  const access = new Access(new Chart(app, '1-access'), 'access', { settings, ...needs });

  if (runsPods(installation)) {
    const policyMap = new PolicyMap(new Chart(app, '2-policy'), 'policy', installation);
    const chart = new Chart(app, '3-workload');
    new Workload(chart, 'workload', {
      settings,
      access,
      policy: policyMap,
      secretMounts: needs.secretMounts,
    });
    if (installation.distrusted) restartAfterLeak(chart, installation.distrusted);
    new Network(chart, 'network', {
      settings,
      needsEgress: access.hasRights || needsRegistry(policy.images),
    });
  }
  if (needs.objects.length > 0) {
    const chart = new Chart(app, '4-features');
    for (const add of needs.objects) add(chart);
  }

  const { webhooks, changes } = gate;
  const chart = new Chart(app, '5-webhooks');
  new Webhooks(chart, 'webhooks', { installation, webhooks });
  for (const webhook of webhooks.filter(({ refusedByLabels }) => refusedByLabels))
    addLabelCheck(chart, webhook);
  for (const one of changes.policies) addMutatingPolicy(chart, one, settings.mutatingPolicies);
  if (installation.example) skipInArgoCd(chart);
  return [
    ...needs.notes,
    ...changes.notes,
    ...RULES.flatMap((rule) => rule.notes?.(policy) ?? []),
    ...webhooks.filter(({ conditionDropped }) => conditionDropped).map(noteOnLostCondition),
  ];
}

function noteOnLostCondition({ name }: Webhook): string {
  return (
    `The condition of the webhook ${name} is too large for CEL, so every request that it covers calls the webhook, ` +
    'and none is admitted while it is down. Fewer or shorter patterns, such as whole accounts, bring it back.'
  );
}

export function objectsIn(scope: Construct): ApiObject[] {
  return scope.node.findAll().filter((node) => ApiObject.isApiObject(node));
}

/** Replaces the pods, so that they serve the new certificate before the next sync wave drops the leaked one's CA. */
function restartAfterLeak(workload: Chart, distrusted: string): void {
  const mark = hash('sha256', distrusted).slice(0, 10);
  const deployment = objectsIn(workload).find(({ kind }) => kind === 'Deployment')!;
  const { spec } = deployment.toJson() as { spec: { template: { metadata: { annotations?: object } } } };
  const annotations = { ...spec.template.metadata.annotations, [`${PREFIX}distrusted`]: mark };
  deployment.addJsonPatch(JsonPatch.add('/spec/template/metadata/annotations', annotations));
}

/** Until `init` has run, no pod can start and every call would fail. Argo CD never applies an object with this hook. */
function skipInArgoCd(webhooks: Chart): void {
  for (const object of objectsIn(webhooks)) object.metadata.addAnnotation('argocd.argoproj.io/hook', 'Skip');
}
