/**
 * Rewrites an expression so that the CEL library evaluates it as the API server does, and counts its work.
 * `name.matches('^a')` becomes `k8s__matches(_read(name, 1), '^a')`.
 */
import { FUNCTIONS } from './environment.ts';
import { ExpressionError, macroAt, nodesOf, print, stringAt, type Macro, type Node } from './syntax.ts';

/** The library's own functions that Kubernetes has too. It has others, such as `cel.bind`, that Kubernetes lacks. */
const STANDARD = new Set([
  ...['size', 'dyn', 'type', 'bool', 'bytes', 'double', 'uint', 'duration', 'optional.of', 'optional.none'],
  ...['.size', '.hasValue', '.value', '.or', '.orValue'],
  ...['FullYear', 'Month', 'Date', 'DayOfMonth', 'DayOfWeek', 'DayOfYear'].map((part) => `.get${part}`),
  ...['Hours', 'Minutes', 'Seconds', 'Milliseconds'].map((part) => `.get${part}`),
]);
const GIVES_OPTIONAL = /^(optional\.|\.(or|optMap|optFlatMap|first|last)$)/;
/** The library's type checker lets any list through to these. */
const LIST_CHECKS = new Map([
  ['.sum', '_numbers'],
  ...['.min', '.max', '.isSorted'].map((name) => [name, '_ordered'] as const),
]);

export interface Call {
  /** As in `quantity`, `.startsWith` or `sets.contains`. */
  readonly name: string;
  /** A method's receiver comes first. */
  readonly args: readonly Node[];
}

export function callAt(node: Node): Call | undefined {
  if (node.op === 'call') return { name: node.args[0], args: node.args[1] };
  if (node.op !== 'rcall') return undefined;
  const [method, receiver, args] = node.args;
  const qualified = receiver.op === 'id' ? `${receiver.args}.${method}` : '';
  return FUNCTIONS.has(qualified) || STANDARD.has(qualified)
    ? { name: qualified, args }
    : { name: `.${method}`, args: [receiver, ...args] };
}

/** After a `.?`, the rest of the path may be absent too. */
export function isOptional(node: Node): boolean {
  if (node.op === '.' || node.op === '[]') return isOptional(node.args[0]);
  return node.op === '.?' || node.op === '[?]' || GIVES_OPTIONAL.test(callAt(node)?.name ?? '');
}

export function translate(node: Node): string {
  const macro = macroAt(node);
  if (macro) return translateMacro(macro);
  const call = callAt(node);
  if (call) return translateCall(node, call);
  if (isOptionalField(node)) {
    return print(node, (child) =>
      child === node.args[0] ? `_noList(${translate(child)}, 0)` : translate(child),
    );
  }
  switch (node.op) {
    case 'map': {
      // The library's own map literal turns every key into a string.
      const side = (index: 0 | 1): string => node.args.map((entry) => translate(entry[index])).join(', ');
      return node.args.length === 0 ? '{}' : `_map([${side(0)}], [${side(1)}])`;
    }
    case 'in':
      return `(${translate(node.args[0])} in ${metered('_searched', node.args[1])})`;
    case '==':
    case '!=':
      return print(node, node.args.some(isConstant) ? translate : (side) => metered('_compared', side));
    case '+':
    case '<':
    case '<=':
    case '>':
    case '>=':
      return print(node, (side) => metered('_read', side));
    default:
      return print(node, translate);
  }
}

function isOptionalField(node: Node): node is Node & { op: '.' | '.?' | '[]' | '[?]' } {
  if (node.op === '[]' || node.op === '[?]') return isOptional(node) && stringAt(node.args[1]) !== undefined;
  return (node.op === '.' || node.op === '.?') && isOptional(node);
}

/**
 * As in `object.metadata.labels[?'team']` or `containers.first()`. The API server knows no type for such an item, so
 * `orValue` gives it the type of the default. After a field, as in `object.?spec`, the result stays `dyn`.
 */
function isItemOfVariable(node: Node): boolean {
  const { name = '', args: [list] = [] } = callAt(node) ?? {};
  if (name === '.first' || name === '.last') return list !== undefined && isPath(list);
  return (node.op === '[]' || node.op === '[?]') && isPath(node) && isOptional(node);
}

function isPath(node: Node): boolean {
  if (node.op === '.' || node.op === '.?' || node.op === '[]' || node.op === '[?]')
    return isPath(node.args[0]);
  return node.op === 'id';
}

function isConstant(node: Node): boolean {
  return node.op === 'value' || (node.op === 'list' && node.args.every(isConstant));
}

function metered(meter: string, node: Node): string {
  return isConstant(node) ? translate(node) : `${meter}(${translate(node)}, 1)`;
}

function translateCall(node: Node, { name, args }: Call): string {
  const [first, second] = args;
  if (name === 'has') {
    // The library's has() takes only a chain of names, and not `has(list[0].field)`.
    if (args.length !== 1 || first?.op !== '.')
      throw new ExpressionError('must give has() a field: has(a.b).');
    return `_noList(${translate(first.args[0])}, 0).?${first.args[1]}.hasValue()`;
  }
  if (name === '.orValue' && args.length === 2) {
    // The library could not go on to read the items of a list whose only type is that of `[]`.
    const absent = translate(second!).replace(/^(\[\]|\{\})$/, 'dyn($1)');
    const receiver = isItemOfVariable(first!) ? `dyn(${translate(first!)})` : translate(first!);
    return `_asOptional(${receiver}, 0).orValue(${absent})`;
  }
  if (STANDARD.has(name)) {
    return print(node, (child) => (args.includes(child) ? metered('_read', child) : print(child)));
  }
  const alias = FUNCTIONS.get(name)?.alias;
  if (!alias) {
    const kind = name.startsWith('.') ? 'method' : 'function';
    throw new ExpressionError(`calls a ${kind} that rules do not have: ${name.replace(/^\./, '')}().`);
  }
  if (LIST_CHECKS.has(name) && args.length === 1) {
    return `${alias}(${LIST_CHECKS.get(name)}(${metered('_read', first!)}, 0))`;
  }
  // Only in format() may a list's items be of different types.
  if (name === '.format' && args.length === 2 && second?.op === 'list') {
    return `${alias}(${translate(first!)}, ${print(second, (item) => `dyn(${translate(item)})`)})`;
  }
  return `${alias}(${args.map((arg) => metered('_read', arg)).join(', ')})`;
}

function translateMacro({ name, range, variables, bodies }: Macro): string {
  const [first, second] = variables;
  const texts = bodies.map(translate);
  if (name === 'optMap' || name === 'optFlatMap') {
    const mapped = `cel.bind(${first}, _optional.value(), ${texts[0]})`;
    const present = name === 'optMap' ? `optional.of(${mapped})` : mapped;
    return `cel.bind(_optional, ${translate(range)}, _optional.hasValue() ? ${present} : optional.none())`;
  }

  const items = `_repeated(${translate(range)}, ${bodies.flatMap((body) => nodesOf(body)).length})`;
  if (!second) return `${items}.${name}(${first}, ${texts.join(', ')})`;

  // The library has no macros with two variables, so each runs over [key, value] pairs.
  if (name === 'transformMap') texts.push(`[dyn(${first}), dyn(${texts.pop()})]`);
  const bound = texts.map(
    (text) =>
      `cel.bind(${first}, _key(_entry, _range), cel.bind(${second}, _value(_entry, _range), ${text}))`,
  );
  const plain = name.startsWith('transform') ? 'map' : name.replace('One', '_one');
  const loop = `cel.bind(_range, ${items}, _entries(_range).${plain}(_entry, ${bound.join(', ')}))`;
  return name === 'transformMap' ? `_fromEntries(${loop})` : loop;
}
