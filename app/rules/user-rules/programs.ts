/** A rule's expressions, compiled once. */
import { ExpressionError, compile, type Program } from '../../evaluator/program.ts';
import { InputError } from '../../messages/errors.ts';
import { printable } from '../../messages/printable.ts';
import { variablesOf, type UserRule } from '../../policy/rules.ts';

interface Programs {
  readonly require: Program<boolean>;
  readonly message?: Program<string>;
}

const compiled = new WeakMap<UserRule, Programs>();

export function programsOf(rule: UserRule): Programs {
  if (!compiled.has(rule)) compiled.set(rule, compileRule(rule));
  return compiled.get(rule)!;
}

/** `checkExpressions` reports a mistake with its line. `doctor` does not call it for the committed policy. */
function compileRule(rule: UserRule): Programs {
  const { name, require, messageExpression } = rule;
  try {
    return {
      require: compile(require, variablesOf(rule), 'bool'),
      message: messageExpression ? compile(messageExpression, variablesOf(rule), 'string') : undefined,
    };
  } catch (cause) {
    if (!(cause instanceof ExpressionError)) throw cause;
    throw new InputError(printable(`rules.${name} ${cause.message}`), { cause });
  }
}

/** The first minor version of Kubernetes that takes the rule. */
export function versionNeededBy(rule: UserRule): number {
  const { require, message } = programsOf(rule);
  return Math.max(require.since, message?.since ?? 0);
}
