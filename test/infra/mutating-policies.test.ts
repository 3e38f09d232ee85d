import { gateOf } from '../../infra/gate.ts';
import { parseInstallation } from '../../infra/installation.ts';
import { webhookTable } from '../../infra/webhook-table.ts';
import { isMutatingPolicy } from '../rig/admission-policies.ts';
import { synthesize } from '../rig/manifests.ts';

const ON = { mutatingPolicies: 'v1' };

function policyAllowing(...more) {
  return JSON.stringify({
    images: { allow: ['mirror.example', ...more], mirrors: { 'docker.io': 'mirror.example/hub' } },
    sidecars: { logs: { namespaces: ['shop'], containers: [{ name: 'shipper', image: 'busybox' }] } },
    pullSecrets: [{ name: 'mirror', registries: ['mirror.example'] }],
  });
}

const policiesOf = ({ objects }) => objects.filter(isMutatingPolicy);

test('there is no mutating policy without the setting, or without a change to make', () => {
  expect(policiesOf(synthesize(policyAllowing()))).toEqual([]);
  expect(policiesOf(synthesize('images: { allow: [gcr.io] }', ON))).toEqual([]);
});

test('v1 differs from v1beta1, which the other tests run, only in its name', () => {
  const [stable, beta] = ['v1', 'v1beta1'].map((mutatingPolicies) =>
    policiesOf(synthesize(policyAllowing(), { mutatingPolicies })),
  );
  expect(beta).toHaveLength(4);
  expect(stable).toEqual(beta.map((one) => ({ ...one, apiVersion: 'admissionregistration.k8s.io/v1' })));
});

test('the policies are synced after the pods and before the gate, and pruned last', () => {
  const { objects } = synthesize(policyAllowing(), ON);
  const annotation = (wanted, key) =>
    objects.find(({ kind }) => kind === wanted).metadata.annotations[`argocd.argoproj.io/${key}`];
  for (const kind of ['MutatingAdmissionPolicy', 'MutatingAdmissionPolicyBinding']) {
    const waves = ['Deployment', kind, 'MutatingWebhookConfiguration'].map((one) =>
      annotation(one, 'sync-wave'),
    );
    expect([...waves, annotation(kind, 'sync-options')]).toEqual(['0', '1', '2', 'PruneLast=true']);
  }
});

test('the table says what the API server changes, and what is left to the webhook', () => {
  const table = webhookTable(
    gateOf(parseInstallation(policyAllowing(), '{ image: a.example/b:1, mutatingPolicies: v1 }')),
  );
  expect(table).toContain(
    'needs the sidecar logs, and the API server has not made that change itself | refused',
  );
  expect(table).toContain('| pods | adds sidecars | a Pod that clashes with the template,');
});

test('an allowlist that is too large for CEL leaves mirrors to the webhook, with a note, and keeps sidecars', () => {
  const many = Array.from({ length: 500 }, (_, index) => `r${index}.example/${'a'.repeat(200)}`);
  const synthesized = synthesize(policyAllowing(...many), ON);
  const [{ spec }, ...others] = policiesOf(synthesized);
  expect(others).toHaveLength(1);
  expect(spec.mutations[0].jsonPatch.expression.match(/The rule \S+/g)).toEqual(['The rule sidecars']);
  expect(synthesized.notes.join()).toContain('too large for CEL to make the changes of the rule mirrors');
});
