/**
 * Runs the rules on a request. The webhook, the function and the `check` and `audit` commands all get their verdicts
 * here.
 */
import type { Phase, Subject } from '../kubernetes/names.ts';
import { messageOf } from '../messages/errors.ts';
import type { Mode } from '../policy/modes.ts';
import { namespaceOf } from './namespace.ts';
import { TooLarge, Unreadable, type Fields } from './objects.ts';
import type { Route } from './routes.ts';
import {
  INTERNAL_ERROR,
  type AdmissionRequest,
  type Context,
  type Exemption,
  type Finding,
  type Outcome,
  type Rule,
  type Step,
} from './rule.ts';
import { RULES } from './rules.ts';

export interface RuledFinding extends Finding {
  readonly rule: string;
  readonly mode: Mode;
  /** Offline: its rule asked for a label that is not known, so the cluster may decide otherwise. */
  readonly dependsOnLabels?: true;
}

export interface Verdict {
  readonly findings: RuledFinding[];
  /** Present if a rule changed it. */
  object?: Fields;
  readonly changedBy: string[];
  readonly auditAnnotations: Record<string, string>;
  readonly unchecked: string[];
  exemptions?: readonly Exemption[];
}

/** Keeps the audit annotation small. The metric counts them all. */
const EXEMPTIONS_SHOWN = 50;

const stepsOf = (phase: Phase): { rule: Rule; step: Step }[] =>
  RULES.flatMap((rule) => (rule[phase] ? { rule, step: rule[phase] } : []));
const STEPS = { mutate: stepsOf('mutate'), validate: stepsOf('validate') };

/** Runs the rules that the route asks for. It never rejects: what a rule throws becomes a finding. */
export async function review(
  { phase, subject, stage }: Route,
  request: AdmissionRequest,
  context: Context,
): Promise<Verdict> {
  const verdict: Verdict = { findings: [], changedBy: [], auditAnnotations: {}, unchecked: [] };
  const exempt = context.policy.exempt.hasByName(request.namespace);
  const found = namespaceOf(request.namespace, context, verdict.unchecked);
  const ruleContext = { namespace: found instanceof Promise ? await found : found, ...context };
  for (const { rule, step } of STEPS[phase]) {
    if ((subject && rule.subject !== subject) || (exempt && rule.subject === 'workloads')) continue;
    if (stage && stage !== (rule.stage ?? 'main')) continue;

    const { unknownLabelReads } = ruleContext.namespace;
    let outcome: Outcome | undefined;
    let fault: Finding | undefined;
    try {
      const result = step(request, ruleContext);
      outcome = result instanceof Promise ? await result : result;
    } catch (error) {
      fault = faultFinding(error);
      outcome = { findings: [fault] };
    }
    if (!outcome) continue;

    const modes = outcome.findings?.length ? rule.modes?.(context.policy) : undefined;
    const mode = modes?.atWorstIn(ruleContext.namespace) ?? 'enforce';
    // Every rule that reads a malformed or oversized object throws the same error. A denial need not be repeated as a
    // warning.
    const isRepeat = (one: RuledFinding): boolean =>
      one.message === fault?.message && (one.mode === mode || one.mode === 'enforce');
    if (fault && verdict.findings.some(isRepeat)) continue;
    const dependency =
      ruleContext.namespace.unknownLabelReads === unknownLabelReads
        ? undefined
        : { dependsOnLabels: true as const };
    for (const finding of outcome.findings ?? []) {
      verdict.findings.push({ ...finding, ...dependency, rule: rule.name, mode: finding.mode ?? mode });
    }
    Object.assign(verdict.auditAnnotations, outcome.auditAnnotations);
    verdict.unchecked.push(...(outcome.unchecked ?? []));
    if (outcome.exemptions) verdict.exemptions = [...(verdict.exemptions ?? []), ...outcome.exemptions];
    if (outcome.object) {
      verdict.object = outcome.object;
      verdict.changedBy.push(rule.name);
      request = { ...request, object: outcome.object };
    }
  }
  if (verdict.exemptions) verdict.auditAnnotations.exemptions = describeExemptions(verdict.exemptions);
  return verdict;
}

/** Both phases, as the API server runs them: validation sees the changed object, unless mutation denied it. */
export async function admit(
  request: AdmissionRequest,
  context: Context,
  subject?: Subject,
): Promise<Verdict> {
  const mutated = await review({ phase: 'mutate', subject }, request, context);
  if (isDenied(mutated)) return mutated;
  const changed = mutated.object ? { ...request, object: mutated.object } : request;
  const validated = await review({ phase: 'validate', subject }, changed, context);
  return {
    object: mutated.object,
    changedBy: mutated.changedBy,
    findings: [...mutated.findings, ...validated.findings],
    auditAnnotations: { ...mutated.auditAnnotations, ...validated.auditAnnotations },
    unchecked: [...new Set([...mutated.unchecked, ...validated.unchecked])],
    exemptions: [...(mutated.exemptions ?? []), ...(validated.exemptions ?? [])],
  };
}

export const CONSEQUENCES = { enforce: 'denied', warn: 'warned', audit: 'audited' } as const;
type Judged = { readonly findings: readonly RuledFinding[] };
export type Consequence = (typeof CONSEQUENCES)[Mode] | 'allowed';

/** The gravest consequence among the findings. */
export function consequenceOf({ findings }: Judged): Consequence {
  if (findings.length === 0) return 'allowed';
  if (findings.some(({ mode }) => mode === 'enforce')) return 'denied';
  return findings.some(({ mode }) => mode === 'warn') ? 'warned' : 'audited';
}

export function isDenied(judged: Judged): boolean {
  return consequenceOf(judged) === 'denied';
}

/** As in `exception quay.io/vendor for quay.io/vendor/tool:1: SEC-123`. */
function describeExemptions(exemptions: readonly Exemption[]): string {
  const lines = exemptions.map(
    ({ kind, name, image, reason }) =>
      `${kind} ${name}${image ? ` for ${image}` : ''}${reason ? `: ${reason}` : ''}`,
  );
  return [...new Set(lines)].slice(0, EXEMPTIONS_SHOWN).join('\n');
}

function faultFinding(error: unknown): Finding {
  return error instanceof Unreadable || error instanceof TooLarge
    ? { code: error.code, message: error.message, field: error.field }
    : { code: INTERNAL_ERROR, message: `the request could not be checked: ${messageOf(error)}` };
}
