/** Steady admission load through an API server, and a count of what went wrong. */
import { setTimeout as sleep } from 'node:timers/promises';
import { collectionOf } from './objects.ts';
import { eventually } from './processes.ts';

/**
 * `compliant` needs nothing of the webhook, `changed` must come back with `change` in it, and `violating` must never
 * get in. Either verdict is right for `undecided`, as while the policy changes.
 */
export interface Case {
  kind: 'compliant' | 'changed' | 'violating' | 'undecided';
  make: (tag: number) => object;
  namespace?: string;
  /** By default, `admin`. */
  user?: string;
  change?: string;
  /** A part of the warning that an admitted object must draw. */
  warning?: string;
  /** A word of the denial. By default, `untrusted`. */
  denial?: string;
  /** By default, true. Two-step verification lets a dry run pass. */
  dryRun?: boolean;
}

export const FLAWLESS = { faults: [] };

export const isDenial = ({ status, text }, word = 'untrusted') => status === 403 && text.includes(word);

/** Resolves to `right`, `wrong` or `failed`, and the answer. */
export async function attempt(api, one: Case, tag = 0) {
  const { kind, make, namespace, user, denial, change = '', warning = '', dryRun = true } = one;
  const body = make(tag);
  const { status, text, warnings } = await api
    .request('POST', `${collectionOf(body, namespace)}${dryRun ? '?dryRun=All' : ''}`, { body, user })
    .catch((error) => ({ text: String(error) }));
  const admitted = status === 201;
  const right = admitted
    ? kind !== 'violating' && text.includes(change) && warnings.join().includes(warning)
    : ['violating', 'undecided'].includes(kind) && isDenial({ status, text }, denial);
  const outcome = !admitted && !/denied (the )?request/.test(text) ? 'failed' : right ? 'right' : 'wrong';
  const expected = `${kind} (${denial ?? (warning || change)})`;
  return { outcome, answer: `${new Date().toISOString()} ${expected}: ${status} ${text.slice(0, 400)}` };
}

/** Sends each case once, and resolves to the answers whose outcome is not the expected one. */
export async function unexpectedAnswers(api, cases: Case[], expected = 'right') {
  const all = await Promise.all(cases.map((one) => attempt(api, one)));
  return all.filter(({ outcome }) => outcome !== expected);
}

/**
 * Runs `fault` under load. It is given a function that waits for more requests. Resolves to the requests sent, the
 * wrong verdicts, the failures by kind of case, and the first few of either.
 */
export async function underLoad(api, mix: Case[], title: string, fault, { clients = 3, pauseMs = 10 } = {}) {
  const tally = { sent: 0, wrong: 0, failed: { compliant: 0, changed: 0, violating: 0, undecided: 0 } };
  const faults = [];
  let running = true;
  async function client() {
    for (; running; await sleep(pauseMs)) {
      const one = mix[tally.sent % mix.length];
      const { outcome, answer } = await attempt(api, one, tally.sent++);
      if (outcome === 'wrong') tally.wrong++;
      if (outcome === 'failed') tally.failed[one.kind]++;
      if (outcome !== 'right' && faults.length < 10) faults.push(answer);
    }
  }
  const more = (count = 50, from = tally.sent) =>
    eventually(() => expect(tally.sent).toBeGreaterThan(from + count), 60_000);
  const all = Array.from({ length: clients }, client);
  try {
    // So that connections are open before the fault, and new ones are used after it.
    await more();
    await fault(more);
    await more();
  } finally {
    running = false;
    await Promise.all(all);
  }
  process.stderr.write(`${title}: ${JSON.stringify(tally)}\n`);
  return { ...tally, faults };
}
