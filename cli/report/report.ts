/** What `check` and `audit` found. Every format is written from this. */
import { consequenceOf, isDenied, type Consequence, type RuledFinding } from '../../app/rules/engine.ts';

export interface Place {
  readonly file: string;
  readonly line?: number;
}

export interface PlacedFinding extends RuledFinding {
  /** In the result's file. */
  readonly line?: number;
}

/** The verdict on one object. */
export interface Result extends Partial<Place> {
  readonly apiVersion: string;
  readonly kind: string;
  /** Empty where there is none. */
  readonly namespace: string;
  readonly name: string;
  /** Shown after the name, as in "3 pods". */
  readonly detail?: string;
  readonly findings: readonly PlacedFinding[];
  /** The rules that would change the object or its Pods. */
  readonly changedBy?: readonly string[];
  /** Those changes, as a unified diff. */
  readonly diff?: string;
  /** What could not be checked offline. */
  readonly unchecked?: readonly string[];
}

/** Input that was not read, and so got no verdict. The message is whole without the place. */
export interface Fault extends Partial<Place> {
  readonly message: string;
}

export interface Report {
  readonly command: 'check' | 'audit';
  /** How many objects got a verdict. `results` may leave out those that passed. */
  readonly checked: number;
  readonly results: readonly Result[];
  readonly faults: readonly Fault[];
  /** Files that are plainly not manifests. */
  readonly skipped?: readonly string[];
  /** Sentences for the reader that change no verdict. */
  readonly notes?: readonly string[];
  /** Whether a finding in `warn` or `audit` mode fails the run too. */
  readonly strict?: boolean;
}

export function tally({ results }: Report): Record<Exclude<Consequence, 'allowed'>, number> {
  const count = (consequence: Consequence): number =>
    results.filter((one) => consequenceOf(one) === consequence).length;
  return { denied: count('denied'), warned: count('warned'), audited: count('audited') };
}

/** Unread input outranks a denial. */
export function exitCodeOf({ faults, results, strict }: Report): 0 | 1 | 2 {
  if (faults.length > 0) return 2;
  return results.some((one) => (strict ? one.findings.length > 0 : isDenied(one))) ? 1 : 0;
}

/** As in `Deployment shop/web (3 pods)`. */
export function titleOf({ kind, namespace, name, detail }: Result): string {
  return `${kind} ${namespace && `${namespace}/`}${name}${detail ? ` (${detail})` : ''}`;
}

/** As in `web.yaml:12: `, or nothing. */
export function prefixOf(file: string | undefined, line: number | undefined): string {
  return file === undefined ? '' : `${file}${line === undefined ? '' : `:${line}`}: `;
}

const UNCHECKED_SHOWN = 10;

/** The notes, and one for each thing that some verdict left unchecked. */
export function notesOf({ notes = [], results }: Report): string[] {
  const unchecked = new Set(results.flatMap((result) => result.unchecked ?? []));
  const shown = [...unchecked].slice(0, UNCHECKED_SHOWN);
  if (unchecked.size > shown.length) shown.push(`${unchecked.size - shown.length} more`);
  return [...shown.map((what) => `Not checked without --online: ${what}`), ...notes];
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
