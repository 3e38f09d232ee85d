/**
 * The verdict of the policy's `rules` for `check` and `audit`. In the cluster, the API server gives it: see infra/rules.
 * This file loads the CEL evaluator, so it is imported only for a policy that has rules.
 */
import type { Program } from '../../evaluator/program.ts';
import { builtInKind, isNamespaceKind, type Kind } from '../../kubernetes/kinds.ts';
import { POD, workloadKind } from '../../kubernetes/workloads.ts';
import type { FieldPath } from '../../messages/field-path.ts';
import { printable } from '../../messages/printable.ts';
import { namespaceWith, type Labels } from '../../policy/namespaces.ts';
import {
  MAX_COMPUTED_BYTES,
  exemptFromRules,
  namesKind,
  ownPrefixFor,
  type UserRule,
} from '../../policy/rules.ts';
import type { RuledFinding } from '../engine.ts';
import { forLackOfLabels } from '../namespace.ts';
import { isFields, type Fields } from '../objects.ts';
import type { Context } from '../rule.ts';
import { child } from './defaults.ts';
import { programsOf } from './programs.ts';
import { asStored } from './stored.ts';
import { templatePod, variablesFor, type Origin, type Variables } from './variables.ts';

export interface Candidate {
  readonly kind: Kind;
  readonly namespace: string;
  readonly name: string;
  /** After the webhook's changes. */
  readonly object: Fields;
  /** The Pod of a workload's template, if the webhook would change it. */
  readonly changedPod?: Fields;
}

export interface RulesVerdict {
  readonly findings: RuledFinding[];
  readonly unchecked: string[];
}

/** One object that the API server would judge. */
interface Subject {
  readonly kind: Kind;
  readonly variables: Variables;
  /** Where it is in the manifest. */
  readonly path: FieldPath;
  readonly prefix?: string;
}

export async function judgeByRules(candidate: Candidate, context: Context): Promise<RulesVerdict> {
  const { policy, labelsOf, deadline } = context;
  const { kind, name } = candidate;
  const verdict: RulesVerdict = { findings: [], unchecked: [] };
  const rules = policy.rules.filter(
    (rule) => namesKind(rule, kind) || (workloadKind(kind) && namesKind(rule, POD)),
  );
  const builtIn = builtInKind(kind);
  const home = builtIn?.clusterWide ? '' : candidate.namespace;
  const namespace = isNamespaceKind(kind) ? name : home;
  const ownPrefix = builtIn && ownPrefixFor(builtIn);
  if (rules.length === 0 || exemptFromRules(policy).hasByName(namespace)) return verdict;
  if (ownPrefix && name.startsWith(ownPrefix)) return verdict;

  const object = asStored(candidate.object, kind, home);
  const labels = isNamespaceKind(kind) ? ownLabels(object) : home ? await labelsOf?.(home, deadline) : {};
  const origin = { kind, namespace, labels };
  const subjects = subjectsOf(object, candidate, origin);
  for (const rule of rules) {
    const applies = appliesIn(rule, origin);
    const outcome = applies === false ? undefined : firstOutcome(rule, subjects);
    if (!outcome) continue;
    if (applies === undefined) {
      verdict.unchecked.push(forLackOfLabels(`rule ${rule.name}`, namespace));
    } else if ('unknown' in outcome) {
      verdict.unchecked.push(`rule ${rule.name}, because ${outcome.unknown}`);
    } else {
      verdict.findings.push(outcome);
    }
  }
  return verdict;
}

function subjectsOf(object: Fields, { kind, changedPod }: Candidate, origin: Origin): Subject[] {
  const subjects: Subject[] = [{ kind, variables: variablesFor(object, kind, origin), path: [] }];
  const workload = workloadKind(kind);
  if (!workload || workload === POD) return subjects;
  const path = workload.specPath.slice(0, -1);
  const template = templatePod(object, workload);
  subjects.push({ kind: POD, variables: variablesFor(template, POD, origin), path });
  if (changedPod) {
    const stored = asStored(changedPod, POD, origin.namespace);
    const { labels, annotations } = child(stored, 'metadata');
    const pod = { ...stored, metadata: { ...child(template, 'metadata'), labels, annotations } };
    const variables = variablesFor(pod, POD, { ...origin, kind: POD });
    subjects.push({ kind: POD, variables, path, prefix: 'in its Pods, ' });
  }
  return subjects;
}

/** Whether the rule applies in the namespace. Undefined if that depends on labels that are not known. */
function appliesIn({ namespaces }: UserRule, { namespace, labels }: Origin): boolean | undefined {
  if (!namespaces || namespaces.has(namespaceWith(namespace, labels))) return true;
  return labels || namespaces.labels.length === 0 ? false : undefined;
}

/** The first finding or unknown result among the subjects. Undefined if all pass. */
function firstOutcome(
  rule: UserRule,
  subjects: readonly Subject[],
): RuledFinding | { unknown: string } | undefined {
  const { require, message } = programsOf(rule);
  let unknown: { unknown: string } | undefined;
  for (const { kind, variables, path, prefix = '' } of subjects) {
    if (!namesKind(rule, kind)) continue;
    const result = require.evaluate(variables);
    if ('unknown' in result) unknown ??= result;
    if ('unknown' in result || ('value' in result && result.value)) continue;

    const finding = { rule: rule.name, mode: rule.mode, field: [...path, ...fieldReadBy(require, kind)] };
    const text = prefix + messageFor(rule, message, variables);
    if (!('error' in result)) return { ...finding, code: 'broken-rule', message: text };
    const cause = printable(result.error.slice(0, 200));
    const hint = assumesOldObject(require) ? ' On a create, oldObject is null.' : '';
    return { ...finding, code: 'rule-error', message: `${text} (The rule failed: ${cause}.${hint})` };
  }
  return unknown;
}

function messageFor(rule: UserRule, computed: Program<string> | undefined, variables: Variables): string {
  const result = computed?.evaluate(variables);
  const text = result && 'value' in result ? result.value.trim() : '';
  const message = `${rule.name}: ${text}`;
  const isUsable = text !== '' && !text.includes('\n') && Buffer.byteLength(message) <= MAX_COMPUTED_BYTES;
  return isUsable ? message : `${rule.name}: ${rule.message}`;
}

/** Whether the rule reads a field of `oldObject`, and tests neither `oldObject` itself nor the operation. */
function assumesOldObject({ paths }: Program<boolean>): boolean {
  const read = paths.map((path) => path.join('.'));
  const isTested = read.includes('oldObject') || read.includes('request.operation');
  return !isTested && read.some((path) => path.startsWith('oldObject.'));
}

/** The first field that the rule reads gives a finding its line. */
function fieldReadBy({ paths }: Program<boolean>, kind: Kind): FieldPath {
  const [variable, ...field] = paths.find(([name]) => name === 'object' || name === 'containers') ?? [];
  return variable === 'containers' ? [...workloadKind(kind)!.specPath, 'containers'] : field;
}

function ownLabels(object: Fields): Labels {
  const { labels } = child(object, 'metadata');
  return isFields(labels) ? (labels as Labels) : {};
}
