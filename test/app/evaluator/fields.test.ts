import { BUILT_IN_KINDS } from '../../../app/kubernetes/kinds.ts';
import { checkFields } from '../../../app/policy/expressions.ts';
import { parsePolicy } from '../../../app/policy/policy.ts';
import { DOCUMENTED, FURTHER } from '../../infra/rules/samples.ts';

const checkRules = (rules) =>
  checkFields({ policy: parsePolicy(JSON.stringify({ rules })), placeOf: () => 'policy.yaml:3' });
const check = (kinds, require, more = {}) =>
  checkRules({ one: { kinds: kinds.split(' '), require, message: 'No.', ...more } });

test('a misspelt field is refused, with the nearest name and the way past', async () => {
  await expect(check('Service', "object.spec.typ != 'NodePort'")).rejects.toThrow(
    'policy.yaml:3: rules.one.require reads object.spec.typ, but object.spec has no field "typ". Did you mean "type"? ' +
      "If your version of Kubernetes does have it, write object.spec['typ'].",
  );
});

test.each([
  ['Pod', '!has(object.spec.hostNetwrk)', '"hostNetwork"'],
  ['Pod', 'containers.all(c, c.?securityContext.priviledged.orValue(false))', '"privileged"'],
  ['Pod', 'object.spec.?volumes.orValue([]).all(v, !has(v.hostpath))', '"hostPath"'],
  ['Pod', "(object.spec.containers + object.spec.initContainers).exists(c, c.imag == 'a')", '"image"'],
  ['Pod', "containers.filter(c, true).map(c, c.resources)[0].limit.cpu == '1'", '"limits"'],
  ['Pod', "[object.spec].all(s, s.containers.all(i, c, c.nam == 'a'))", '"name"'],
  ['Pod', "object.spec.?os.optMap(o, o.nam).orValue('') == ''", '"name"'],
  ['Pod', "object['spec'].?nodename.hasValue()", `write object['spec'][?'nodename']`],
  ['Pod', "object.spec.containers.image == 'a'", 'object.spec.containers is a list'],
  ['Pod', "object.metadata.labels.team.name == 'a'", 'object.metadata.labels.team has no fields'],
  ['Pod', 'has(object.spec.template)', 'has no field "template". If your'],
  ['Deployment Service', 'oldObject.spec.replica == 1', '"replicas"'],
  ['Widget.acme.example', "namespaceObject.metadata.label.team == 'a'", '"labels"'],
  ['Widget.acme.example', "request.userinfo.username == 'a'", '"userInfo"'],
])('on %s, %s is refused', async (kinds, require, advice) => {
  await expect(check(kinds, require)).rejects.toThrow(advice);
});

test('so is a field in a message', async () => {
  await expect(check('Pod', true, { messageExpression: 'string(object.metadata.nam)' })).rejects.toThrow(
    'rules.one.messageExpression reads object.metadata.nam,',
  );
});

test.each([
  [
    'Pod',
    "object.spec['newField'].inner == 1 && 'newField' in object.spec && object.spec[?'newField'].hasValue()",
  ],
  ['Pod', 'object.metadata.labels.anything == containers[0].resources.limits.memory'],
  ['Pod', 'containers.all(c, !has(c.targetContainerName))'],
  ['Pod', "[{'own': 1}].all(object, object.own == 1)"],
  ['Pod', "object.spec.?os.orValue({'own': 1}).own == 1"],
  ['Deployment CronJob', 'has(object.spec.jobTemplate) || has(object.spec.template)'],
  ['Service Widget.acme.example', 'has(object.spec.anything)'],
  ['HorizontalPodAutoscaler', 'has(object.spec.metrics) || has(object.spec.targetCPUUtilizationPercentage)'],
  ['NetworkPolicy', 'object.spec.ingress.all(rule, has(rule.from))'],
  ['CustomResourceDefinition', 'has(object.spec.versions[0].schema.openAPIV3Schema.properties.a.items.type)'],
])('on %s, %s is taken', async (kinds, require) => {
  await expect(check(kinds, require)).resolves.toBeUndefined();
});

test('the rules of the docs and of the other tests are taken', async () => {
  await expect(checkRules({ ...DOCUMENTED, ...FURTHER })).resolves.toBeUndefined();
});

test.each(BUILT_IN_KINDS.map(({ kind }) => kind))('the fields of %s are known', async (kind) => {
  await expect(check(kind, "object.metadata.nam == ''")).rejects.toThrow('Did you mean "name"?');
});
