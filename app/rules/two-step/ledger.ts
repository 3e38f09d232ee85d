/**
 * The ledger is the stored two-step state of one enrolled person: spent codes, failed attempts, lock-outs, and the
 * windows that `unlock` opened, during which writes need no code. These functions are pure; app/cluster/two-step stores
 * their results.
 */
import * as z from 'zod';
import { keyedHash, normalizeCode, recoveryHash, stepOf, type Enrolment } from './enrolment.ts';
import type { Access, Caller, Purpose, Redemption } from './state.ts';

const MAX_FAILURES = 5;
const FIRST_LOCKOUT_MS = 60_000;
const MAX_LOCKOUT_MS = 86_400_000;
/** The API server stops retrying a write after 34 s. */
const RETRY_MS = 35_000;
const MAX_WINDOWS = 10;

/** A stored format. Unknown fields are kept, so that two versions can run side by side. */
export const ledgerSchema = z.looseObject({
  version: z.literal(1),
  lastStep: z.number().default(0),
  spentRecovery: z.array(z.number()).default([]),
  failures: z.number().default(0),
  lockouts: z.number().default(0),
  lockedUntil: z.number().default(0),
  windows: z.array(z.object({ credential: z.string(), until: z.number() })).default([]),
  // The last write that a code admitted, as keyed hashes, so that a retry of it can use the same code.
  receipt: z.object({ target: z.string(), change: z.string().optional(), until: z.number() }).optional(),
});
export type Ledger = z.infer<typeof ledgerSchema>;

export interface Account {
  readonly enrolment: Enrolment;
  readonly ledger: Ledger;
}

/** The result of an attempt. If it has a new `ledger`, the caller must store that before it acts on `answer`. */
export interface LedgerUpdate<Answer> {
  readonly answer: Answer;
  readonly ledger?: Ledger;
}

/** Whether the caller may write with no new code: in an open window, or to the `target` that a code just admitted. */
export function accessOf({ enrolment, ledger }: Account, caller: Caller, target?: string): Access {
  const { credential, now } = caller;
  if (ledger.windows.some((open) => open.credential === credential && now < open.until)) return 'window';
  const { receipt } = ledger;
  if (target === undefined || !receipt || now >= receipt.until) return 'no-code';
  return receipt.target === keyedHash(enrolment, 'target', credential, target) ? 'code' : 'no-code';
}

/** Checks a one-time or recovery code. A right one is spent, and a wrong one counts towards a lock-out. */
export function redeem(
  account: Account,
  caller: Caller,
  code: string,
  purpose: Purpose,
): LedgerUpdate<Redemption> {
  const { enrolment, ledger } = account;
  const { now } = caller;
  if ('target' in purpose && accessOf(account, caller) === 'window') return { answer: { result: 'window' } };
  if (now < ledger.lockedUntil) return { answer: { result: 'locked-out', until: ledger.lockedUntil } };

  const onSuccess = fieldsOnSuccess(account, caller, code, purpose);
  const { receipt } = ledger;
  if (receipt?.change && receipt.change === onSuccess.receipt?.change && now < receipt.until) {
    return { answer: { result: 'retry' } };
  }

  const step = stepOf(enrolment, code, now);
  const recovery = enrolment.recoveryHashes.indexOf(recoveryHash(enrolment, code));
  if (step === undefined && recovery < 0) return recordFailure(ledger, now);
  // A spent code does not count as a failure: one file with the same code on six objects must not lock its author out.
  if (step === undefined ? ledger.spentRecovery.includes(recovery) : step <= ledger.lastStep) {
    return { answer: { result: 'spent-code', isRecoveryCode: step === undefined } };
  }

  const next = { ...ledger, ...onSuccess, failures: 0, lockouts: 0 };
  if (step !== undefined) return { answer: { result: 'code' }, ledger: { ...next, lastStep: step } };
  const spentRecovery = [...ledger.spentRecovery, recovery];
  const left = enrolment.recoveryHashes.length - spentRecovery.length;
  return { answer: { result: 'recovery-code', left }, ledger: { ...next, spentRecovery } };
}

/** For `kubectl admission lock`: closes every window. This is not the lock-out that follows wrong codes. */
export function lock({ ledger }: Account): LedgerUpdate<undefined> {
  const isOpen = ledger.windows.length > 0 || ledger.receipt !== undefined;
  return { answer: undefined, ledger: isOpen ? { ...ledger, windows: [], receipt: undefined } : undefined };
}

/** The fields to store if the code is right: a new window for `unlock`, or a receipt for a single write. */
function fieldsOnSuccess(
  { enrolment, ledger }: Account,
  { credential, now }: Caller,
  code: string,
  purpose: Purpose,
): Partial<Pick<Ledger, 'windows' | 'receipt'>> {
  if ('windowMs' in purpose) {
    const others = ledger.windows.filter((open) => open.credential !== credential && now < open.until);
    return { windows: [...others, { credential, until: now + purpose.windowMs }].slice(-MAX_WINDOWS) };
  }
  const target = keyedHash(enrolment, 'target', credential, purpose.target);
  const change =
    purpose.content && keyedHash(enrolment, 'change', target, normalizeCode(code), purpose.content);
  return { receipt: { target, change, until: now + RETRY_MS } };
}

function recordFailure(ledger: Ledger, now: number): LedgerUpdate<Redemption> {
  const failures = ledger.failures + 1;
  if (failures < MAX_FAILURES) {
    return {
      answer: { result: 'wrong-code', left: MAX_FAILURES - failures },
      ledger: { ...ledger, failures },
    };
  }
  const until = now + Math.min(FIRST_LOCKOUT_MS * 2 ** ledger.lockouts, MAX_LOCKOUT_MS);
  return {
    answer: { result: 'locked-out', until },
    ledger: { ...ledger, failures: 0, lockouts: ledger.lockouts + 1, lockedUntil: until },
  };
}
