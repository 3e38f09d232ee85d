/**
 * ValidatingAdmissionPolicies that hold our ServiceAccount to the writes that the controller makes. RBAC cannot limit a
 * create by name, type or label, so without them the account could create a service account's token in kube-system
 * under a pull secret's name, read it, and become cluster administrator.
 */
import type { Construct } from 'constructs';
import * as cel from '../../app/cel/build.ts';
import { compile } from '../../app/cel/compile.ts';
import type { Cel, Condition } from '../../app/cel/tree.ts';
import { resourcesV1 } from '../../app/gate/match.ts';
import { isLabelledAs, isNamedIn } from '../../app/gate/namespaces.ts';
import { OBJECT, OLD_OBJECT, REQUEST, USERNAME } from '../../app/gate/request.ts';
import { NAME, NAMESPACE_NAME_LABEL, controllerUser } from '../../app/kubernetes/names.ts';
import { LEADER_LEASE } from '../../app/policy/leader.ts';
import type { Requirement } from '../../app/policy/pod-schema.ts';
import type { Policy } from '../../app/policy/policy.ts';
import {
  CLASH_REASON,
  COPY_ANNOTATION,
  MANAGED_BY_LABEL,
  OWNER_PREFIX,
  PULL_TYPES,
} from '../../app/policy/pull-secrets.ts';
import { ENROLMENT_PREFIX } from '../../app/policy/two-step.ts';
import { AdmissionPolicy } from '../constructs/admission-policy.ts';
import type { Feature } from './feature.ts';

/** A copy on which a tenant has put more labels, annotations, owners or finalizers than this is not repaired. */
const MAX_ITEMS = 250;

const namespace = cel.field<string>(REQUEST, 'namespace');
const isOperation = (name: string): Condition => cel.equals(cel.field(REQUEST, 'operation'), name);
const nameOf = (target: Cel): Cel<string> => cel.field(target, 'metadata', 'name');

interface Limit {
  readonly name: string;
  readonly resources: readonly (readonly [group: string, resource: string, operations: string[]])[];
  readonly namespaceSelector?: readonly Requirement[];
  /** By what the account may do, which completes "admission-registry may ...". */
  readonly validations: Readonly<Record<string, Condition>>;
}

export const accountLimits: Feature = ({ policy }) => {
  if (policy.pullSecrets.length === 0) return undefined;
  const limits = [secrets(policy), events(policy), ownState(policy)];
  return { objects: limits.map((limit) => (scope) => addLimit(scope, limit, policy)) };
};

function secrets(policy: Policy): Limit {
  const isPullSecret = (secret: Cel): Condition => cel.isOneOf(cel.field(secret, 'type'), PULL_TYPES);
  const isMarked = cel.isIn(COPY_ANNOTATION, mapOf(OLD_OBJECT, 'annotations'));
  const onWrite = (condition: Condition): Condition => cel.or(isOperation('DELETE'), condition);
  const listed = policy.pullSecrets.map(({ name }) => name);
  return {
    name: 'secrets',
    resources: [['', 'secrets', ['CREATE', 'UPDATE', 'DELETE']]],
    validations: {
      'not change the Secrets in its own namespace': cel.not(cel.equals(namespace, policy.ownNamespace)),
      'write only the Secrets under pullSecrets, each in its namespaces': onWrite(
        isWanted(policy, nameOf(OBJECT)),
      ),
      'write only pull secrets': onWrite(isPullSecret(OBJECT)),
      'add only its own label, annotation and owner': onWrite(addsOnlyOurMetadata()),
      'delete only its copies': cel.or(
        cel.not(isOperation('DELETE')),
        cel.comment(
          'Also in a namespace that has left the entry.',
          cel.and(cel.isOneOf(nameOf(OLD_OBJECT), listed), isMarked),
        ),
        cel.comment(
          'A copy that a tenant has stripped of its annotation.',
          cel.and(isPullSecret(OLD_OBJECT), isWanted(policy, nameOf(OLD_OBJECT))),
        ),
      ),
    },
  };
}

/** Whether an entry of this name wants a copy in the request's namespace. */
function isWanted({ pullSecrets }: Policy, secret: Cel<string>): Condition {
  return cel.or(
    ...pullSecrets.map(({ name, namespaces }) =>
      cel.and(
        cel.equals(secret, name),
        namespaces ? cel.or(isNamedIn(namespaces), isLabelledAs(namespaces)) : cel.TRUE,
      ),
    ),
  );
}

/** Other controllers act on metadata: with one label, Argo CD takes a Secret for a cluster or a repository. */
function addsOnlyOurMetadata(): Condition {
  const eachNew = <T>(
    items: Cel<T[]>,
    wasThere: (item: Cel<T>) => Condition,
    isOurs: (item: Cel<T>) => Condition,
  ): Condition =>
    cel.ifSizeAtMost(items, MAX_ITEMS, (bounded) =>
      cel.all(bounded, 'item', (item) =>
        cel.or(isOurs(item), cel.and(isOperation('UPDATE'), wasThere(item))),
      ),
    );
  const onlyKey = (field: string, ours: string): Condition => {
    const [now, before] = [mapOf(OBJECT, field), mapOf(OLD_OBJECT, field)];
    return eachNew(
      now,
      (key) => cel.and(cel.isIn(key, before), cel.equals(cel.index(before, key), cel.index(now, key))),
      (key) => cel.equals(key, ours),
    );
  };
  const onlyItems = (field: string, isOurs: (item: Cel<string>) => Condition): Condition =>
    eachNew(listOf(OBJECT, field), (item) => cel.isIn(item, listOf(OLD_OBJECT, field)), isOurs);
  const isOurOwner = (owner: Cel): Condition =>
    cel.and(
      cel.equals(cel.field(owner, 'kind'), 'ClusterRole'),
      cel.equals(cel.field<string>(owner, 'name'), cel.plus(OWNER_PREFIX, nameOf(OBJECT))),
    );
  return cel.and(
    onlyKey('labels', MANAGED_BY_LABEL),
    onlyKey('annotations', COPY_ANNOTATION),
    onlyItems('ownerReferences', isOurOwner),
    onlyItems('finalizers', () => cel.FALSE),
  );
}

/** A loop over a map walks its keys. */
function mapOf(target: Cel, name: string): Cel<string[]> {
  return cel.fieldOr(cel.field(target, 'metadata'), [name], cel.record({}) as Cel<string[]>);
}

function listOf(target: Cel, name: string): Cel<string[]> {
  return cel.listAt(cel.field(target, 'metadata'), name);
}

function events(policy: Policy): Limit {
  const text = (...path: string[]): Cel<string> => cel.fieldOr(OBJECT, path, '');
  return {
    name: 'events',
    resources: [['', 'events', ['CREATE']]],
    validations: {
      'report only clashes with its pull secrets': cel.and(
        cel.equals(text('reason'), CLASH_REASON),
        cel.equals(text('involvedObject', 'kind'), 'Secret'),
        isWanted(policy, text('involvedObject', 'name')),
      ),
    },
  };
}

function ownState({ ownNamespace }: Policy): Limit {
  return {
    name: 'state',
    resources: [
      ['coordination.k8s.io', 'leases', ['CREATE']],
      ['', 'configmaps', ['CREATE', 'UPDATE']],
    ],
    namespaceSelector: [{ key: NAMESPACE_NAME_LABEL, operator: 'In', values: [ownNamespace] }],
    validations: {
      "write only the leader's Lease and two-step's ConfigMaps": cel.choose(
        cel.equals(cel.field(REQUEST, 'resource', 'resource'), 'leases'),
        cel.equals(nameOf(OBJECT), LEADER_LEASE),
        cel.startsWith(nameOf(OBJECT), ENROLMENT_PREFIX),
      ),
    },
  };
}

function addLimit(scope: Construct, limit: Limit, { ownNamespace }: Policy): void {
  const isAccount = cel.equals(USERNAME, controllerUser(ownNamespace));
  const spec = {
    matchConditions: [{ name: 'our-account', expression: compile(isAccount, 'pullSecrets') }],
    validations: Object.entries(limit.validations).map(([may, condition]) => ({
      expression: compile(condition, 'pullSecrets'),
      message: `${NAME} may ${may}`,
      reason: 'Forbidden',
    })),
  };
  new AdmissionPolicy(scope, {
    name: `${NAME}-account-${limit.name}`,
    // Synced a wave before the rights are granted, and pruned no sooner than they are.
    wave: 'namespace',
    namespaceSelector: limit.namespaceSelector,
    resourceRules: limit.resources.map(([group, resource, operations]) =>
      resourcesV1(operations, group, [resource]),
    ),
    spec,
  });
}
