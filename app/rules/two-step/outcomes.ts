/** The message and the audit annotation for each two-step decision. One-time codes are never passed to this file. */
import { NAME } from '../../kubernetes/names.ts';
import { quote } from '../../messages/errors.ts';
import type { Policy } from '../../policy/policy.ts';
import { CODE_ANNOTATION, MESSAGE_PREFIX } from '../../policy/two-step.ts';
import type { Finding, Outcome } from '../rule.ts';
import type { Caller, Redemption } from './state.ts';

type Message = Omit<Finding, 'code'>;

export function outcomeOf(decision: string, ...findings: Message[]): Outcome {
  return {
    auditAnnotations: { 'two-step': decision },
    findings: findings.map((finding) => ({
      ...finding,
      code: `two-step-${decision}`,
      message: MESSAGE_PREFIX + finding.message,
    })),
  };
}

export function warning(message: string): Message {
  return { message, mode: 'warn' };
}

export function needsCode(what: string, canCarryCode: boolean, { ownNamespace }: Policy): Outcome {
  const unlock = `kubectl admission unlock${ownNamespace === NAME ? '' : ` --controller-namespace ${ownNamespace}`}`;
  const once = ` Or, for this one change, add the annotation ${CODE_ANNOTATION}: "CODE".`;
  return outcomeOf('no-code', {
    message: `${what} needs a one-time code.`,
    remedy: `Run \`${unlock}\` and try again.${canCarryCode ? once : ''}`,
  });
}

export function notEnrolled(user: string): Outcome {
  const word = /^[\w@][\w@.:+/-]*$/.test(user) ? user : `'${user.replaceAll("'", `'\\''`)}'`;
  return outcomeOf('not-enrolled', {
    message: `${quote(user)} needs a one-time code, and is not enrolled.`,
    remedy: `In the repository that deploys ${NAME}, run \`${NAME} enroll ${word}\` and push. Then run \`kubectl admission unlock\`.`,
  });
}

export function outcomeOfCode(redemption: Redemption, { user, now }: Caller): Outcome {
  const deny = (cause: string, remedy: string): Outcome =>
    outcomeOf(redemption.result, { message: `${cause}.`, remedy });
  switch (redemption.result) {
    case 'code':
    case 'retry':
    case 'window':
      return outcomeOf(redemption.result);
    case 'recovery-code':
      return outcomeOf(
        redemption.result,
        warning(`that recovery code is now spent. You have ${redemption.left} left.`),
      );
    case 'not-enrolled':
      return notEnrolled(user);
    case 'spent-code':
      if (redemption.isRecoveryCode)
        return deny('that recovery code has been used already', 'Use another one.');
      return deny(
        'that code, or a later one, has been used already',
        'Wait for the next code. For several changes, give it to `kubectl admission unlock`.',
      );
    case 'wrong-code':
      return deny(
        'the code is wrong or has expired',
        `Use the code that your app shows now. Tries left before a lock-out: ${redemption.left}.`,
      );
    case 'locked-out':
      return deny(
        `${quote(user)} is locked out after too many wrong codes`,
        `Try again in ${formatDuration(redemption.until - now)}. If they were not yours, somebody else may have your credential.`,
      );
  }
}

/** As in `1h30m`, rounded up to a second. */
export function formatDuration(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts).reduce((text, [unit, count]) => (count ? text + count + unit : text), '');
}
