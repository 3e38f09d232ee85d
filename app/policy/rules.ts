/** The `rules` section: users' own rules in CEL, which the API server enforces with no webhook. */
import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { BUILT_IN_KINDS, isNamespaceKind, isSameKind, nameOfKind, type Kind } from '../kubernetes/kinds.ts';
import { NAME } from '../kubernetes/names.ts';
import { TEMPLATE_KINDS, workloadKind } from '../kubernetes/workloads.ts';
import { nearestName } from '../messages/nearest.ts';
import { mode } from './modes.ts';
import { NamespaceSet, namespaceSet } from './namespaces.ts';

/** The API server shows `message` in place of a computed one that is longer than this, or has a line break. */
export const MAX_COMPUTED_BYTES = 5 * 1024;
/** A denial is read on a terminal. */
const MAX_MESSAGE = 1000;
const CUSTOM_KIND = /^[A-Z][A-Za-z0-9-]*(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?){2,}$/;
/** Kubernetes shows these to no admission policy. */
const NEVER_ADMITTED =
  /^((Validating|Mutating)AdmissionPolicy(Binding)?|(Local|Self)?Subject\w*Review|TokenReview)(\.\w+\.k8s\.io)?$/;

const kind = z
  .string()
  .trim()
  .max(320)
  .transform((text, context): Kind => {
    const [name = '', ...rest] = text.split('.');
    const group = rest.join('.');
    const builtIn = BUILT_IN_KINDS.find((one) => one.kind === name && (group === '' || group === one.group));
    if (builtIn) return builtIn;
    if (isCustomKind(text, name, group)) return { kind: name, group };
    context.addIssue(adviceOnKind(text));
    return z.NEVER;
  });

const NOT_TEXT = 'must be CEL. Write it below ">-", so that YAML takes it as text.';
const expression = z.string(NOT_TEXT).trim().min(1);

const rule = z
  .strictObject({
    kinds: z
      .array(kind)
      .min(1)
      .describe("As in Service, or Rollout.argoproj.io. Pod also covers each workload's template."),
    namespaces: namespaceSet.optional().describe('Where it applies. By default, in all that are not exempt.'),
    mode: mode.default('enforce').describe('Deny, warn the user, or only annotate the audit log.'),
    require: z
      .union([expression, z.boolean().transform(String)], {
        error: ({ input }) => (input === undefined ? 'is missing.' : NOT_TEXT),
      })
      .describe('CEL that must be true of `object`.'),
    message: z
      .string()
      .overwrite((text) => text.replace(/[\s\p{Cc}]+/gu, ' ').trim())
      .min(1)
      .max(MAX_MESSAGE, `must have at most ${MAX_MESSAGE} characters.`)
      .describe('What to tell someone whose object breaks the rule.'),
    messageExpression: expression.optional().describe('CEL for a message. If it fails, `message` is shown.'),
  })
  .transform((parsed, context) => {
    const outside = parsed.kinds.find((one) => one.clusterWide && !isNamespaceKind(one));
    if (outside && parsed.namespaces) {
      const message = `cannot choose a ${outside.kind}, which is in no namespace. Give it a rule of its own.`;
      context.addIssue({ code: 'custom', path: ['namespaces'], message });
    }
    return { ...parsed, kinds: [...new Map(parsed.kinds.map((one) => [nameOfKind(one), one])).values()] };
  });

const ruleName = z
  .string()
  .regex(
    /^(?=.{1,63}$)[a-z0-9]+(-[a-z0-9]+)*$/,
    'is not a name for a rule. Use up to 63 lower-case letters, digits and "-", as in no-node-ports.',
  );

export const rulesSection = z
  .record(ruleName, rule)
  .transform((rules) => Object.entries(rules).map(([name, one]) => ({ name, ...one })))
  .prefault({});

export type UserRule = z.output<typeof rulesSection>[number];

/** What a rule's expressions may read. */
export function variablesOf({ kinds }: UserRule): string[] {
  const containers = kinds.every((one) => workloadKind(one)) ? ['containers'] : [];
  return ['object', ...containers, 'oldObject', 'request', 'namespaceObject'];
}

/**
 * Finds habits from Kyverno that would make a rule fail on every object. `paths` are the fields that an expression
 * reads, and the result completes a sentence about it.
 */
export function misreadingIn(paths: readonly (readonly string[])[], { kinds }: UserRule): string | undefined {
  const read = paths.map((path) => path.join('.'));
  const [inRequest] = read.flatMap((path) => /^request\.(object|oldObject)\b/.exec(path)?.[1] ?? []);
  if (inRequest) return `reads request.${inRequest}, which is not set. Write ${inRequest}.`;

  const workload = kinds.find((one) => TEMPLATE_KINDS.some((other) => isSameKind(one, other)));
  const tellsKindsApart = read.some((path) => /\.(kind|template|jobTemplate)\b/.test(path));
  if (!workload || tellsKindsApart || !read.includes('object.spec.containers')) return undefined;
  return `reads object.spec.containers, which a ${workload.kind} does not have. Write kinds: [Pod], which covers each workload's template too.`;
}

export function namesKind({ kinds }: UserRule, wanted: Kind): boolean {
  return kinds.some((one) => isSameKind(one, wanted));
}

interface Exemptions {
  readonly exempt: NamespaceSet;
  readonly argocdNamespace?: string;
}

/** Argo CD's namespace is always among them, so that it can sync the fix to a rule. */
export function exemptFromRules({ exempt, argocdNamespace }: Exemptions): NamespaceSet {
  return argocdNamespace
    ? new NamespaceSet([...exempt.selectors, { by: 'name', text: argocdNamespace }])
    : exempt;
}

/**
 * Our own ClusterRole, PriorityClass and webhook configurations are in no exempt namespace. No rule judges an
 * object of such a kind whose name starts with this, or it could stop the sync that brings its fix.
 */
export function ownPrefixFor({ group, clusterWide }: Kind): string | undefined {
  const isOurs = /^(rbac\.authorization|admissionregistration|scheduling)\.k8s\.io$/.test(group);
  return clusterWide && isOurs ? NAME : undefined;
}

/** A misspelt kind would enforce nothing, so one that is close to a built-in kind of its group is refused. */
function isCustomKind(text: string, name: string, group: string): boolean {
  const hasVersion = /^v\d+((alpha|beta)\d+)?\./.test(group);
  const isMisspelt = BUILT_IN_KINDS.some((one) => one.group === group && distance(one.kind, name) <= 2);
  return CUSTOM_KIND.test(text) && !NEVER_ADMITTED.test(text) && !hasVersion && !isMisspelt;
}

function adviceOnKind(text: string): string {
  if (NEVER_ADMITTED.test(text)) return 'is a kind that Kubernetes lets no admission policy judge.';
  if (text.includes('*')) return 'has a "*". Name each kind.';
  const typed = text.split('/').at(-1)!.split('.')[0]!;
  const kinds = BUILT_IN_KINDS.map(({ kind }) => kind);
  const nearest = nearestName(typed, kinds, 3);
  const guess = nearest ? ` Did you mean ${nearest}?` : '';
  return `is not a built-in kind.${guess} Write a custom one with its group and no version: Rollout.argoproj.io.`;
}
