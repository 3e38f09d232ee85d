/** One rule as a validation of a ValidatingAdmissionPolicy. */
import {
  and,
  assumeSize,
  bind,
  bindValue,
  choose,
  comment,
  equals,
  global,
  literal,
  method,
  not,
  or,
  plus,
  source,
} from '../../app/cel/build.ts';
import { compile } from '../../app/cel/compile.ts';
import type { Cel, Condition } from '../../app/cel/tree.ts';
import type { PolicyVariables } from '../../app/cel/variables.ts';
import { guarded, hasLinearCost } from '../../app/evaluator/guard.ts';
import type { Program } from '../../app/evaluator/program.ts';
import { MAX_COMPUTED_BYTES, type UserRule } from '../../app/policy/rules.ts';
import { programsOf } from '../../app/rules/user-rules/programs.ts';
import { valueOf, type Target } from './variables.ts';

export interface Validation {
  readonly expression: string;
  readonly message: string;
  readonly messageExpression?: string;
  readonly reason: 'Forbidden';
}

export interface Exemptions {
  /** Tested first, so that the rule is not even evaluated. */
  readonly outOfScope: Condition;
  /** Tested only if the rule is broken, so that it costs other requests nothing. */
  readonly exemptRequest: Condition;
}

/** Of a rule's condition, in an error. */
const MAX_EXCERPT = 300;

type Paths = Program<unknown>['paths'];

export function validationFor(
  rule: UserRule,
  target: Target,
  variables: PolicyVariables,
  { outOfScope, exemptRequest }: Exemptions,
): Validation {
  const { tree, paths } = programsOf(rule).require;
  const valuesFor = (read: Paths, old = false): Values =>
    [...new Set(read.map(([name]) => name!))].flatMap((name) => {
      const value = valueOf(name, target, variables, old);
      return value ? [{ name, value }] : [];
    });

  const passes = variables.use(`rule_${rule.name.replaceAll('-', '_')}`, () => {
    const brokenBefore = and(
      not(equals(global('oldObject'), null)),
      or(isUnchanged(paths, target, variables), not(within(valuesFor(paths, true), source(guarded(tree))))),
    );
    return or(
      outOfScope,
      within(valuesFor(paths), source(hasLinearCost(tree) ? guarded(tree) : rule.require)),
      exemptRequest,
      comment('An update passes if the old object broke the rule too.', brokenBefore),
    );
  });

  const message = `${rule.name}: ${rule.message}`;
  const what = `rules.${rule.name}`;
  // If the rule fails in a way that no guard foresees, the API server quotes this expression in place of the message.
  // So its comment says what the variable stands for, on one line: a warning that has a line break is dropped.
  const expression = `${compile(passes, what)} // ${message} (require: ${excerptOf(rule.require)})`;
  if (!rule.messageExpression) return { expression, message, reason: 'Forbidden' };
  const read = programsOf(rule).message!.paths;
  const computed = valuesFor(read).reduce<Cel<string>>(
    (inner, { name, value }) => bindValue(name, value, () => inner),
    source(rule.messageExpression),
  );
  return {
    expression,
    message,
    messageExpression: compile(named(rule, computed), what),
    reason: 'Forbidden',
  };
}

type Values = readonly { readonly name: string; readonly value: Cel }[];

function excerptOf(condition: string): string {
  const characters = [...condition.replace(/[\s\p{Cc}]+/gu, ' ')];
  return characters.slice(0, MAX_EXCERPT).join('') + (characters.length > MAX_EXCERPT ? '...' : '');
}

function within(values: Values, condition: Condition): Condition {
  return values.reduce((inner, { name, value }) => bind(name, value, () => inner), condition);
}

/** A rule gives the same result for the same fields, even where that result is an error that no guard foresees. */
function isUnchanged(paths: Paths, target: Target, variables: PolicyVariables): Condition {
  const distinct = new Map(paths.map((path) => [JSON.stringify(path), path]));
  const tests = [...distinct.values()].flatMap(([name, ...fields]) => {
    if (name !== 'object' && name !== 'containers') return [];
    const [now, before] = [false, true].map((old) => {
      const root = compile(valueOf(name, target, variables, old) ?? global(name), name);
      return fields.reduce((text, key) => `${text}[?${compile(literal(key), name)}]`, root);
    });
    return `${now} == ${before}`;
  });
  return tests.length > 0 ? source(tests.join(' &&\n')) : literal(true);
}

/** An empty message stays empty, so that the API server shows `message` in its place. */
function named({ name }: UserRule, message: Cel<string>): Cel<string> {
  return bindValue('text', method<string>(assumeSize(message, MAX_COMPUTED_BYTES), 'trim'), (text) =>
    choose(equals(text, ''), '', plus(`${name}: `, text)),
  );
}
