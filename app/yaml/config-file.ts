/** Parses a YAML file that people write, and reports each mistake with its file, line and remedy. */
import { CORE_SCHEMA, EVENT_ID, YAMLException, constructFromEvents, mergeTag, type Event } from 'js-yaml';
import type * as z from 'zod';
import { InputError } from '../messages/errors.ts';
import { formatPath, type FieldPath } from '../messages/field-path.ts';
import { printable } from '../messages/printable.ts';
import { isFields } from '../values/fields.ts';
import { mapValues } from '../values/map-values.ts';
import { MERGE_TAGS, untagScalars } from './merge-tags.ts';
import { explainYaml, lineAt, offsetOf, parseLoosely } from './parse.ts';
import { explainIssue, problemsIn, type Problem } from './problems.ts';

/** The policy travels in a ConfigMap, which holds 1 MiB. */
const MAX_BYTES = 1_000_000;
/** More values than fit in MAX_BYTES, so only aliases can reach it. */
const MAX_VALUES = 500_000;
const MAX_DEPTH = 64;
const MAX_PROBLEMS = 20;

const SCHEMA = CORE_SCHEMA.withTags(mergeTag);

/** A parsed file, or several merged, that has not been checked against a schema yet. */
export interface ConfigDocument {
  readonly value: unknown;
  /** Whether the file holds nothing but comments. Its value is then `{}`. */
  readonly isEmpty: boolean;
  readonly locate: (path: FieldPath) => Location;
}

export interface Location {
  readonly file: string;
  readonly line: number;
  /** The field's path within that file. */
  readonly path: FieldPath;
}

/** A file with nothing but comments counts as `{}`. */
export function parseConfig<Schema extends z.ZodType>(
  schema: Schema,
  source: string,
  file: string,
): z.output<Schema> {
  return checkDocument(schema, readDocument(source, file));
}

/** Checks a document against a schema. Blank lists and letter case are corrected in place, in `document.value`. */
export function checkDocument<Schema extends z.ZodType>(
  schema: Schema,
  document: ConfigDocument,
): z.output<Schema> {
  const { value } = document;
  let result = schema.safeParse(value, { error: explainIssue });
  if (result.error) {
    const mended = [fillBlanks(value, result.error), matchCase(value, result.error.issues)];
    if (mended.includes(true)) result = schema.safeParse(value, { error: explainIssue });
  }
  if (result.success) return result.data;

  const problems = problemsIn(result.error, schema);
  const lines = problems.slice(0, MAX_PROBLEMS).map((problem) => describeProblem(document, problem));
  if (problems.length > MAX_PROBLEMS) lines.push(`...and ${problems.length - MAX_PROBLEMS} more.`);
  throw new InputError(lines.join('\n'));
}

export function describeProblem(document: ConfigDocument, problem: Problem): string {
  const { file, line, path } = document.locate(problem.path);
  return printable(`${file}:${line}: ${formatPath(path) || 'the file'} ${problem.message}`);
}

/** With `mergeTags`, the file may use `!override` and `!reset`. */
export function readDocument(text: string, file: string, { mergeTags = false } = {}): ConfigDocument {
  if (Buffer.byteLength(text) > MAX_BYTES) throw new InputError(`${file}: is over the limit of 1 MB.`);
  try {
    const { source, events } = parseLoosely(text, MAX_DEPTH);
    refuseBareTag(source, events);
    const roots = events.flatMap(({ type }, index) => (type === EVENT_ID.DOCUMENT ? [index + 1] : []));
    const [first, second] = constructFromEvents(mergeTags ? untagScalars(source, events) : events, {
      source,
      schema: mergeTags ? SCHEMA.withTags(MERGE_TAGS) : SCHEMA,
      maxTotalMergeKeys: MAX_VALUES,
    })
      .map((value, index) => ({ value, root: roots[index]! }))
      .filter(({ value }) => value != null);
    if (second) {
      const offset = offsetOf(source, events, second.root, []);
      YAMLException.throwAt(source, offset, 'a second document starts here; remove the "---" above it');
    }
    return {
      value: expanded(first?.value ?? {}, file),
      isEmpty: first === undefined,
      locate: (path) => ({
        file,
        path,
        line: lineAt(source, offsetOf(source, events, first?.root ?? 0, path)),
      }),
    };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = (error.mark?.line ?? 0) + 1;
    const cause = explainYaml(error, text);
    throw new InputError(`${file}:${line}: ${printable(cause)}`, { cause: error });
  }
}

/** YAML drops the "!" of `require: ! has(a.b)` without a word, which would turn the condition into its opposite. */
function refuseBareTag(source: string, events: readonly Event[]): void {
  for (const event of events) {
    if (event.type !== EVENT_ID.SCALAR || source.slice(event.tagStart, event.tagEnd) !== '!') continue;
    YAMLException.throwAt(source, event.tagStart, 'a "!" is read as a tag');
  }
}

/**
 * Reads a nested list or map with nothing after its key, as when its items are all commented out, as empty. A blank
 * key is never treated as a missing one: an exception without `namespaces` or `until` would apply everywhere, for ever.
 */
function fillBlanks(root: unknown, { issues }: z.ZodError): boolean {
  let filled = false;
  for (const issue of issues) {
    if (issue.code !== 'invalid_type' || !['array', 'record'].includes(issue.expected)) continue;
    // An empty part of a label selector matches every pod.
    if (issue.path.at(-2) === 'selector') continue;
    const key = issue.path.at(-1);
    const parent = parentAt(root, issue.path);
    if (parent === root || typeof key !== 'string' || parent?.[key] !== null) continue;
    parent[key] = issue.expected === 'array' ? [] : {};
    filled = true;
  }
  return filled;
}

/** Gives each of a fixed set of words the schema's letter case: `mode: Audit` becomes `mode: audit`. */
function matchCase(root: unknown, issues: readonly z.core.$ZodIssue[], base: FieldPath = []): boolean {
  let changed = false;
  for (const issue of issues) {
    const path = [...base, ...issue.path];
    if (issue.code === 'invalid_union') changed = matchCase(root, issue.errors.flat(), path) || changed;
    if (issue.code !== 'invalid_value') continue;
    const parent = parentAt(root, path);
    const written = parent?.[path.at(-1)!];
    if (!parent || typeof written !== 'string') continue;
    const word = issue.values.find((one) => String(one).toLowerCase() === written.trim().toLowerCase());
    if (typeof word !== 'string' || word === written) continue;
    parent[path.at(-1)!] = word;
    changed = true;
  }
  return changed;
}

type Parent = Record<PropertyKey, unknown> | undefined;

function parentAt(root: unknown, path: FieldPath): Parent {
  return path.slice(0, -1).reduce((node, step) => node?.[step] as Parent, root as Parent);
}

/** A deep copy with each alias expanded, so that correcting a value in one place cannot change another. */
function expanded(root: unknown, file: string): unknown {
  let values = 0;
  const copy = (value: unknown, depth: number): unknown => {
    if (++values > MAX_VALUES || depth > MAX_DEPTH) {
      throw new InputError(`${file}: its aliases expand past ${MAX_VALUES} values or ${MAX_DEPTH} levels.`);
    }
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
    return isFields(value) ? mapValues(value, (item) => copy(item, depth + 1)) : value;
  };
  return copy(root, 0);
}
