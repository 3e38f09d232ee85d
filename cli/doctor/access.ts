/** Who has the RBAC to get around the webhook. Other authorizers, such as a cloud's IAM, cannot be listed. */
import type { RbacV1Subject, V1PolicyRule, V1Role, V1RoleBinding } from '@kubernetes/client-node';
import { listAll } from '../../app/cluster/api/pages.ts';
import { listNamespaces } from '../../app/cluster/namespaces/list.ts';
import { NAME } from '../../app/kubernetes/names.ts';
import { quote } from '../../app/messages/errors.ts';
import { labelKeysOf } from '../../app/policy/label-keys.ts';
import { namespaceWith } from '../../app/policy/namespaces.ts';
import { readAdmissionPolicies } from './admission-policies.ts';
import { bypassesOf, type Right, type Bypass } from './bypasses.ts';
import type { Live } from './live.ts';
import { failed, ok, type Result } from './result.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const EVERYONE = /^system:(authenticated|unauthenticated|anonymous|serviceaccounts)$/;

interface Grant {
  readonly subject: RbacV1Subject;
  readonly binding: string;
  readonly bypasses: readonly string[];
}

export async function checkAccess(live: Live): Promise<Result[]> {
  const policyNames = (await readAdmissionPolicies(live)).map(({ metadata }) => metadata.name);
  // Rules choose namespaces too.
  const policy = live.policy && { ...live.policy, rules: live.rules };
  const grants = await grantsOf(live, bypassesOf({ ...live, policy }, policyNames));
  const toEveryone = grants.filter(
    ({ subject }) => subject.kind !== 'ServiceAccount' && EVERYONE.test(subject.name),
  );
  const others = grants.filter((grant) => !toEveryone.includes(grant));
  const count = new Set(others.map(({ subject }) => nameOf(subject))).size;
  return [
    ...toEveryone.map((grant) =>
      failed(`${describe(grant)}.`, `That is nearly anyone: take them out of ${grant.binding}.`),
    ),
    {
      ...ok(
        `Besides the control plane, ${count} ${count === 1 ? 'subject has' : 'subjects have'} a way around the webhook:`,
      ),
      details: others.map(describe).sort(),
    },
  ];
}

async function grantsOf(
  { cluster, namespace: own, policy }: Live,
  bypasses: readonly Bypass[],
): Promise<Grant[]> {
  const list = async <Item>(resource: string): Promise<Item[]> =>
    (
      await Promise.all(['cluster', ''].map((scope) => listAll<Item>(cluster, `${RBAC}/${scope}${resource}`)))
    ).flat();
  const [roles, bindings, namespaces] = await Promise.all([
    list<V1Role>('roles'),
    list<V1RoleBinding>('rolebindings'),
    listNamespaces(cluster, policy ? labelKeysOf(policy) : []),
  ]);
  const rulesOf = new Map(
    roles.map(({ metadata, rules }) => [`${metadata!.namespace ?? ''}/${metadata!.name}`, rules]),
  );

  return bindings.flatMap(({ metadata, roleRef, subjects }) => {
    const { name, namespace } = metadata!;
    const rules = rulesOf.get(`${roleRef.kind === 'Role' ? namespace : ''}/${roleRef.name}`) ?? [];
    const held = bypasses
      .filter(
        ({ grantedIn }) =>
          namespace === undefined || grantedIn(namespaceWith(namespace, namespaces.get(namespace)?.labels)),
      )
      .filter(({ rights }) => rights.some((right) => rules.some((rule) => grants(rule, right))))
      .map(({ what }) => what);
    if (held.length === 0) return [];
    const binding = namespace
      ? `RoleBinding ${namespace}/${displayName(name!)}`
      : `ClusterRoleBinding ${displayName(name!)}`;
    const everything = held.length === bypasses.length;
    return (subjects ?? [])
      .map((subject) => ({ ...subject, namespace: subject.namespace ?? namespace }))
      .filter(
        (subject) => !isControlPlane(subject, name!) && nameOf(subject) !== `ServiceAccount ${own}/${NAME}`,
      )
      .map((subject) => ({ subject, binding, bypasses: everything ? ['get around it in every way'] : held }));
  });
}

/** Matches a rule as the RBAC authorizer does. A rule with `resourceNames` never allows creating an object. */
function grants(rule: V1PolicyRule, { verbs, group, resources, names }: Right): boolean {
  const has = (list: string[] | undefined, value: string): boolean =>
    list?.some((one) => one === '*' || one === value) ?? false;
  const named = rule.resourceNames ?? [];
  const reaches = (verb: string, resource: string): boolean =>
    named.length === 0 ||
    ((verb !== 'create' || resource.includes('/')) && (names?.some((name) => named.includes(name)) ?? true));
  return (
    has(rule.apiGroups, group) &&
    resources.some(
      (resource) =>
        (has(rule.resources, resource) || has(rule.resources, resource.replace(/^\w+\//, '*/'))) &&
        verbs.some((verb) => has(rule.verbs, verb) && reaches(verb, resource)),
    )
  );
}

/** Kubernetes' own controllers, under the bindings that Kubernetes made for them. */
function isControlPlane({ kind, name, namespace }: RbacV1Subject, binding: string): boolean {
  const builtIn = kind === 'ServiceAccount' ? namespace === 'kube-system' : name.startsWith('system:kube-');
  return builtIn && binding.startsWith('system:');
}

function describe({ subject, bypasses, binding }: Grant): string {
  return `${nameOf(subject)} can ${bypasses.join('; ')} (${binding})`;
}

function nameOf({ kind, name, namespace }: RbacV1Subject): string {
  return `${kind} ${kind === 'ServiceAccount' ? `${namespace}/` : ''}${displayName(name)}`;
}

/** The names of users and bindings may hold any character. */
function displayName(name: string): string {
  return /^[!-~]+$/.test(name) ? name : quote(name);
}
