/** The part of the gate that costs the API server almost nothing: rules and namespace selectors. */
import type { k8s } from 'cdk8s-plus-27';
import type { Mode } from '../../app/policy/images.ts';
import { NAMESPACE_NAME_LABEL } from '../../app/policy/names.ts';
import type { Policy } from '../../app/policy/policy.ts';

/** Every way in which a pod can gain an image. */
export const POD_IMAGE_RULES = [ruleFor(['CREATE', 'UPDATE'], '', ['pods', 'pods/ephemeralcontainers'])];

export interface Scope {
  /** Keeps the names of entries apart. */
  readonly suffix: '' | '-lenient';
  readonly failurePolicy: 'Fail' | 'Ignore';
  readonly namespaces: readonly k8s.LabelSelectorRequirement[];
}

export function ruleFor(operations: string[], group: string, resources: string[]): k8s.RuleWithOperations {
  return { operations, apiGroups: [group], apiVersions: ['v1'], resources, scope: 'Namespaced' };
}

export function onlyNamespaces(names: readonly string[]): k8s.LabelSelectorRequirement[] {
  return [{ key: NAMESPACE_NAME_LABEL, operator: 'In', values: [...new Set(names)].sort() }];
}

export function exceptNamespaces(names: readonly string[]): k8s.LabelSelectorRequirement[] {
  return [{ key: NAMESPACE_NAME_LABEL, operator: 'NotIn', values: [...new Set(names)].sort() }];
}

/** The namespaces that enforce, which fail closed, and those that only warn or audit, which never deny. */
export function scopesByMode({ images, exemptNamespaces }: Policy): Scope[] {
  if (!images) return [];
  const scope = (mode: Mode, namespaces: Scope['namespaces']): Scope =>
    mode === 'enforce'
      ? { suffix: '', failurePolicy: 'Fail', namespaces }
      : { suffix: '-lenient', failurePolicy: 'Ignore', namespaces };
  const enforces = images.mode === 'enforce';
  const others = [...images.namespaces]
    .filter(
      ([name, { mode }]) => mode && (mode === 'enforce') !== enforces && !exemptNamespaces.includes(name),
    )
    .map(([name]) => name);
  return [
    scope(images.mode, exceptNamespaces([...exemptNamespaces, ...others])),
    ...(others.length > 0 ? [scope(enforces ? 'warn' : 'enforce', onlyNamespaces(others))] : []),
  ];
}
