/** Builds CEL expressions. Users' text can enter one only as a literal, and constants are folded away. */
import type { Cel, Condition, Loop, Node, Operator, Variable } from './tree.ts';

type Scalar = string | number | boolean | null;
type Value<T> = Cel<T> | (T & Scalar);

export const TRUE: Condition = { kind: 'literal', value: true };
export const FALSE: Condition = { kind: 'literal', value: false };
export const ITEM_LIMIT: Cel<number> = { kind: 'itemLimit' };

export function literal<T>(value: Value<T> | null): Cel<T> {
  if (typeof value === 'boolean') return (value ? TRUE : FALSE) as Cel<T>;
  return typeof value === 'object' && value !== null ? value : { kind: 'literal', value };
}

/** A variable that the API server provides, such as `object`. */
export function global<T = unknown>(name: string): Cel<T> {
  return { kind: 'variable', name, global: true };
}

export function source<T = boolean>(text: string): Cel<T> {
  return { kind: 'source', text };
}

export function comment<T>(text: string, value: Cel<T>): Cel<T> {
  return value.kind === 'literal' ? value : { kind: 'comment', text, value };
}

export function list<T>(items: readonly Value<T>[]): Cel<T[]> {
  return { kind: 'list', items: items.map(literal) };
}

export function record(fields: Readonly<Record<string, Value<unknown>>>, type?: string): Cel {
  return { kind: 'map', type, entries: Object.entries(fields).map(([key, value]) => [key, literal(value)]) };
}

/** Any JSON value. The items of a list or a map must have one type, so each is wrapped in `dyn`. */
export function constant(value: unknown): Cel {
  if (Array.isArray(value)) return call('dyn', list(value.map(constant)));
  if (typeof value !== 'object' || value === null) return call('dyn', value as Scalar);
  const entries = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return call('dyn', record(Object.fromEntries(entries.map(([key, inner]) => [key, constant(inner)]))));
}

export function call<T>(name: string, ...args: Value<unknown>[]): Cel<T> {
  return { kind: 'call', name, args: args.map(literal) };
}

export function method<T>(target: Cel, name: string, ...args: Value<unknown>[]): Cel<T> {
  return { kind: 'call', name, target, args: args.map(literal) };
}

// Fields

/** It is an error if a field on the way is absent. For those that may be, use `has`, `fieldOr` and `listAt`. */
export function field<T = unknown>(target: Cel, ...path: readonly string[]): Cel<T> {
  return path.reduce<Node>((parent, name) => ({ kind: 'field', target: parent, name }), target);
}

/** Whether every field on the path is present. */
export function has(target: Cel, ...path: readonly string[]): Condition {
  return and(...path.map((_, depth) => call<boolean>('has', field(target, ...path.slice(0, depth + 1)))));
}

export function fieldOr<T>(target: Cel, path: readonly string[], absent: Value<T>): Cel<T> {
  return choose(has(target, ...path), field<T>(target, ...path), absent);
}

/** Empty if the list is absent, and also if it is null, which `has` counts as present. */
export function listAt<T = unknown>(target: Cel, name: string): Cel<T[]> {
  const value = field<T[]>(target, name);
  return choose(and(has(target, name), not(equals(value, null))), value, list<T>([]));
}

export function index<T = string>(target: Cel, key: Value<string> | Value<number>): Cel<T> {
  return { kind: 'index', target, key: literal<unknown>(key) };
}

// Logic

export const and = (...terms: Condition[]): Condition => join('&&', terms, TRUE, FALSE);
export const or = (...terms: Condition[]): Condition => join('||', terms, FALSE, TRUE);

export function not(term: Condition): Condition {
  if (term === TRUE || term === FALSE) return term === TRUE ? FALSE : TRUE;
  if (term.kind === 'operator' && term.operator === '!') return term.operands[0]!;
  if (term.kind === 'operator' && term.operator === '==') return { ...term, operator: '!=' };
  return term.kind === 'comment' ? comment(term.text, not(term.value)) : operator('!', term);
}

export function choose<T>(condition: Condition, then: Value<T>, otherwise: Value<T>): Cel<T> {
  if (condition === TRUE || condition === FALSE) return literal(condition === TRUE ? then : otherwise);
  if (otherwise === FALSE) return and(condition, then as Condition) as Cel<T>;
  return operator('?:', condition, then, otherwise);
}

export const equals = <T>(left: Cel<T>, right: Value<T> | null): Condition => operator('==', left, right);
export const lessThan = <T>(left: Cel<T>, right: Value<T>): Condition => operator('<', left, right);
export const isIn = (item: Cel | string, listOrMap: Cel): Condition => operator('in', item, listOrMap);

/** The API server turns a constant list into a set, so this takes the same time however long the list is. */
export function isOneOf(value: Cel<string>, options: Iterable<string>, onePerLine = true): Condition {
  const items = [...new Set(options)].map(literal<string>);
  return items.length === 0 ? FALSE : isIn(value, { kind: 'list', items, onePerLine });
}

// Strings

/** Joins strings or lists, or adds numbers. */
export function plus<T>(...terms: Value<T>[]): Cel<T> {
  const kept = terms.filter((term) => term !== '');
  return kept.length <= 1 ? literal(kept[0] ?? terms[0]!) : operator('+', ...kept);
}

export const matches = (text: Cel<string>, regex: string): Condition => method(text, 'matches', regex);
export const find = (text: Cel<string>, regex: string): Cel<string> => method(text, 'find', regex);
export const contains = (text: Cel<string>, part: string): Condition => method(text, 'contains', part);
export const startsWith = (text: Cel<string>, start: Value<string>): Condition =>
  method(text, 'startsWith', start);
export const lowerCase = (text: Cel<string>): Cel<string> => method(text, 'lowerAscii');

export function escapeRegex(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

// Sizes. Walking a list or searching a string of unknown size has no bound on its cost, and `compile` refuses it.

export const size = (value: Cel): Cel<number> => call('size', value);
export const sizeAtMost = (value: Cel, max: Value<number>): Condition => operator('<=', size(value), max);

/** `use` gets the value if it is small enough. Otherwise the result is `otherwise`. */
export function ifSizeAtMost<T, Result = boolean>(
  value: Cel<T>,
  max: Value<number>,
  use: (bounded: Cel<T>) => Cel<Result>,
  otherwise = FALSE as Cel<Result>,
): Cel<Result> {
  return choose(sizeAtMost(value, max), use(assumeSize(value, max)), otherwise);
}

/** For a value that Kubernetes itself keeps small, such as a name. */
export function assumeSize<T>(value: Cel<T>, max: Value<number>): Cel<T> {
  return { kind: 'bounded', value, max: literal(max) };
}

// Loops. Each hands its variable to a callback, so the variable cannot be used elsewhere by mistake.

type Body<Item, Result> = (item: Cel<Item>) => Cel<Result>;

export function all<T>(items: Cel<T[]>, name: string, test: Body<T, boolean>): Condition {
  return loop('all', items, [name], (item) => [test(item)]);
}

export function exists<T>(items: Cel<T[]>, name: string, test: Body<T, boolean>): Condition {
  return loop('exists', items, [name], (item) => [test(item)]);
}

export function filter<T>(items: Cel<T[]>, name: string, test: Body<T, boolean>): Cel<T[]> {
  return loop('filter', items, [name], (item) => [test(item)]);
}

export function map<T, R>(items: Cel<T[]>, name: string, to: Body<T, R>, only?: Body<T, boolean>): Cel<R[]> {
  return loop('map', items, [name], (item) =>
    [only?.(item) ?? TRUE, to(item)].filter((arg, at) => at > 0 || arg !== TRUE),
  );
}

/** As `map`, with each item's index too. It needs Kubernetes 1.33. */
export function mapWithIndex<T, R>(
  items: Cel<T[]>,
  name: string,
  to: (item: Cel<T>, at: Cel<number>) => Cel<R>,
  only?: (item: Cel<T>, at: Cel<number>) => Condition,
): Cel<R[]> {
  return loop('transformList', items, ['index', name], (at, item) => [
    ...(only ? [only(item, at)] : []),
    to(item, at),
  ]);
}

/** Names a value within a condition. Kubernetes has no `cel.bind`, so it is a loop over one item. */
export function bind<T>(name: string, value: Cel<T>, test: Body<T, boolean>): Condition {
  const variable: Variable = { kind: 'variable', name, value };
  const body = test(variable);
  if (body.kind === 'literal') return body;
  return { kind: 'loop', macro: 'all', list: list([value]), variables: [variable], args: [body] };
}

/** As `bind`, for a result of any type. */
export function bindValue<T, R>(name: string, value: Cel<T>, to: Body<T, R>): Cel<R> {
  const variable: Variable = { kind: 'variable', name, value };
  return index(
    { kind: 'loop', macro: 'map', list: list([value]), variables: [variable], args: [to(variable)] },
    0,
  );
}

function loop(macro: Loop['macro'], items: Node, names: string[], args: (...all: Node[]) => Node[]): Node {
  const variables = names.map((name): Variable => ({ kind: 'variable', name }));
  return { kind: 'loop', macro, list: items, variables, args: args(...variables) };
}

function operator(symbol: Operator, ...operands: Value<unknown>[]): Node {
  return { kind: 'operator', operator: symbol, operands: operands.map(literal) };
}

function join(symbol: '&&' | '||', terms: Node[], neutral: Node, decisive: Node): Condition {
  const kept = [...new Set(terms)]
    .flatMap((term) => (term.kind === 'operator' && term.operator === symbol ? term.operands : [term]))
    .filter((term) => term !== neutral);
  if (kept.includes(decisive)) return decisive;
  return kept.length <= 1 ? (kept[0] ?? neutral) : { kind: 'operator', operator: symbol, operands: kept };
}
