/** The interface to the stored enrolments and ledgers. Each call rejects if they cannot be read or written. */

export interface Caller {
  readonly user: string;
  /** The API server's id for the certificate or token, or empty where it names none. */
  readonly credential: string;
  /** Epoch milliseconds, as all times here are. */
  readonly now: number;
  readonly deadline: number;
}

/** One write that a code admits. */
export interface Change {
  /** What is written to. */
  readonly target: string;
  /**
   * A hash of what is written. Absent if repeating the request would have a second effect, so that no retry is allowed.
   */
  readonly content?: string;
}

/** What a code is given for: one write, or a window of this length. */
export type Purpose = Change | { readonly windowMs: number };

/** What admits a write that brings no code, or else why it is denied. */
export type Access = 'window' | 'code' | 'no-code' | 'not-enrolled';

/** The result of checking a code. `left` counts recovery codes, or tries before a lock-out. */
export type Redemption =
  | { readonly result: 'code' | 'retry' | 'window' | 'not-enrolled' }
  | { readonly result: 'spent-code'; readonly isRecoveryCode: boolean }
  | { readonly result: 'recovery-code' | 'wrong-code'; readonly left: number }
  | { readonly result: 'locked-out'; readonly until: number };

export interface TwoStepState {
  /** Only reads. The answer is `code` only if a code has just admitted a write to `target`. */
  access(caller: Caller, target?: string): Promise<Access>;
  /**
   * Checks and spends a code, and resolves once the attempt is stored. A write inside a window does not use its code.
   */
  redeem(caller: Caller, code: string, purpose: Purpose): Promise<Redemption>;
  /** Closes the windows of all the user's credentials. */
  lock(caller: Caller): Promise<void>;
}
