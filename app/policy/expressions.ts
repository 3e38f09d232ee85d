/**
 * The CEL that users write in the policy. The schema takes it as text, and it is checked afterwards, because the
 * evaluator is loaded only for a policy that has some.
 */
import type * as Evaluator from '../evaluator/program.ts';
import { InputError } from '../messages/errors.ts';
import { formatPath, type FieldPath } from '../messages/field-path.ts';
import { printable } from '../messages/printable.ts';
import { PREDICATE_VARIABLES } from './attestations.ts';
import type { Policy } from './policy.ts';
import { misreadingIn, variablesOf, type UserRule } from './rules.ts';

interface LocatedPolicy {
  readonly policy: Policy;
  /** As in `policy.yaml:12`. */
  readonly placeOf: (path: FieldPath) => string;
}

interface Expression {
  readonly path: FieldPath;
  readonly source: string;
  readonly variables: readonly string[];
  readonly type: 'bool' | 'string';
  readonly rule?: UserRule;
}

function expressionsIn(policy: Policy): Expression[] {
  return [...policy.rules.flatMap(expressionsOfRule), ...expressionsOfAttestations(policy)];
}

function expressionsOfRule(rule: UserRule): Expression[] {
  const at = (key: 'require' | 'messageExpression', type: Expression['type']): Expression[] => {
    const source = rule[key];
    return source
      ? [{ path: ['rules', rule.name, key], source, variables: variablesOf(rule), type, rule }]
      : [];
  };
  return [...at('require', 'bool'), ...at('messageExpression', 'string')];
}

function expressionsOfAttestations({ images }: Policy): Expression[] {
  return (images?.signatures ?? []).flatMap(({ attestations = [] }, entry) =>
    attestations.flatMap(({ require: source }, index): Expression | [] => {
      const path = ['images', 'signatures', entry, 'attestations', index, 'require'];
      return source ? { path, source, variables: PREDICATE_VARIABLES, type: 'bool' } : [];
    }),
  );
}

/** Rejects with the file and line of each mistake in an expression. */
export async function checkExpressions(located: LocatedPolicy): Promise<void> {
  await checkValidity(located);
  await checkFields(located);
}

/** Rejects for an expression that the API server would refuse. */
export async function checkValidity(located: LocatedPolicy): Promise<void> {
  if (expressionsIn(located.policy).length === 0) return;
  checkValidityWith(await import('../evaluator/program.ts'), located);
}

/** Rejects for a valid expression of a rule that reads a field which its kinds do not have. */
export async function checkFields({ policy, placeOf }: LocatedPolicy): Promise<void> {
  if (policy.rules.length === 0) return;
  const { unknownFieldsIn } = await import('../evaluator/fields.ts');
  const problems = policy.rules
    .flatMap(expressionsOfRule)
    .flatMap(({ path, source, rule }) =>
      unknownFieldsIn(source, rule!.kinds).map((problem) =>
        printable(`${placeOf(path)}: ${formatPath(path)} ${problem}`),
      ),
    );
  if (problems.length > 0) throw new InputError(problems.join('\n'));
}

/** The synchronous form of `checkValidity`, for synth. */
export function checkValidityWith(
  { compile, ExpressionError }: typeof Evaluator,
  { policy, placeOf }: LocatedPolicy,
): void {
  const problems = expressionsIn(policy).flatMap(({ path, source, variables, type, rule }) => {
    try {
      const { paths } = compile(source, variables, type);
      const misreading = rule && misreadingIn(paths, rule);
      if (misreading) throw new ExpressionError(misreading);
      return [];
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      return printable(`${placeOf(path)}: ${formatPath(path)} ${error.message}`);
    }
  });
  if (problems.length > 0) throw new InputError(problems.join('\n'));
}
