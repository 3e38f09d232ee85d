/** Which requests a policy of rules is for. What a selector can say goes there, because a selector costs nothing. */
import {
  FALSE,
  and,
  assumeSize,
  equals,
  field,
  fieldOr,
  isOneOf,
  not,
  or,
  startsWith,
} from '../../app/cel/build.ts';
import type { Cel, Condition } from '../../app/cel/tree.ts';
import { NAMESPACE_OBJECT, inside, isLabelledAs, matchesAny, selectorOf } from '../../app/gate/namespaces.ts';
import { IS_STATIC_POD, OBJECT, REQUEST, USERNAME } from '../../app/gate/request.ts';
import { isNamespaceKind, isSameKind, type Kind } from '../../app/kubernetes/kinds.ts';
import { PROBE_NAME, controllerUser } from '../../app/kubernetes/names.ts';
import { POD } from '../../app/kubernetes/workloads.ts';
import type { NamespaceSet } from '../../app/policy/namespaces.ts';
import type { Requirement } from '../../app/policy/pod-schema.ts';
import type { Policy } from '../../app/policy/policy.ts';
import { exemptFromRules, ownPrefixFor } from '../../app/policy/rules.ts';

export interface Scope {
  readonly selector: Requirement[];
  /** True for what the selector lets through, and should not. */
  readonly outOfScope: Condition;
}

export function scopeOf(kind: Kind, chosen: NamespaceSet | undefined, policy: Policy): Scope {
  const prefix = ownPrefixFor(kind);
  if (kind.clusterWide && !isNamespaceKind(kind)) {
    return { selector: [], outOfScope: prefix ? startsWith(nameOf(OBJECT), prefix) : FALSE };
  }
  // The request for a Namespace with `generateName` names no namespace, so the name is read from the object.
  const namespace = isNamespaceKind(kind) ? OBJECT : NAMESPACE_OBJECT;
  const name = nameOf(namespace);
  const except = exemptFromRules(policy);
  const fitsSelector = !chosen || (chosen.globs.length === 0 && inside(chosen).length === 1);
  const outOfScope = or(
    matchesAny(except.globs, name),
    fitsSelector
      ? FALSE
      : not(or(isOneOf(name, chosen.names), matchesAny(chosen.globs, name), isLabelledAs(chosen, namespace))),
  );
  return {
    selector: selectorOf({ within: chosen && fitsSelector ? [chosen] : [], except }),
    // A custom kind may turn out to be in no namespace.
    outOfScope: kind.resource ? outOfScope : and(not(equals(namespace, null)), outOfScope),
  };
}

/**
 * The controller copies pull secrets into tenants' namespaces, and a static pod runs whatever admission says. Admission
 * policies come before webhooks, so a rule would also keep `doctor`'s probe from reaching ours.
 */
export function exemptRequestsFor(kind: Kind, { ownNamespace }: Policy): Condition {
  if (isSameKind(kind, { group: '', kind: 'Secret' })) {
    return equals(USERNAME, controllerUser(ownNamespace));
  }
  if (!isSameKind(kind, POD)) return FALSE;
  const isProbe = equals(fieldOr<string>(OBJECT, ['metadata', 'generateName'], ''), PROBE_NAME);
  return or(IS_STATIC_POD, and(field(REQUEST, 'dryRun'), isProbe));
}

function nameOf(object: Cel): Cel<string> {
  return assumeSize(field(object, 'metadata', 'name'), 253);
}
