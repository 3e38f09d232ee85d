/**
 * Finds the fields that a rule reads and that its kinds do not have, such as `object.spec.typ`. The API server takes
 * such a rule, which then denies every object or none. The Kubernetes client's models say which fields there are. They
 * take time to load, so import this file only for a policy that has rules.
 */
import * as models from '@kubernetes/client-node/dist/gen/models/all.js';
import type { Kind } from '../kubernetes/kinds.ts';
import { nearestName } from '../messages/nearest.ts';
import { childrenOf, macroAt, parse, print, stringAt, type Macro, type Node } from './syntax.ts';

/**
 * The types that a value may have, as the models spell them: `V1Pod`, `Array<string>`, `{ [key: string]: string; }`.
 * Undefined if it may be anything.
 */
type Types = readonly string[] | undefined;
type Scope = ReadonlyMap<string, Types>;

const LIST = /^Array<(.*)>$/;
const MAP = /^\{ \[key: string\]: (.*); \}$/;
const SCALARS = ['string', 'number', 'boolean', 'Date', 'IntOrString'];

/** The type of each field, by model. The client has none for an admission request. */
const FIELDS = new Map<string, ReadonlyMap<string, string>>([
  ...Object.entries(models).flatMap(([name, model]) =>
    'attributeTypeMap' in model
      ? [[name, new Map(model.attributeTypeMap.map(({ baseName, type }) => [baseName, type]))] as const]
      : [],
  ),
  [
    'AdmissionRequest',
    new Map([
      ...typed('string', 'uid name namespace operation subResource requestSubResource'),
      ...typed('any', 'kind resource requestKind requestResource options'),
      ['dryRun', 'boolean'],
      ['userInfo', 'V1UserInfo'],
    ]),
  ],
]);

/** Each result completes a sentence about the expression. `object['name']` is never checked, so any field can be read. */
export function unknownFieldsIn(source: string, kinds: readonly Kind[]): string[] {
  const object = unionOf(kinds.map(modelsOf));
  const scope: Scope = new Map([
    ['object', object],
    ['oldObject', object],
    ['containers', ['Array<V1Container>', 'Array<V1EphemeralContainer>']],
    ['namespaceObject', ['V1Namespace']],
    ['request', ['AdmissionRequest']],
  ]);
  const problems = new Set<string>();
  typesOf(parse(source), scope, problems);
  return [...problems];
}

/** A request may be for any version of a built-in kind. A custom kind has no model. */
function modelsOf({ kind, resource }: Kind): Types {
  const name = new RegExp(`V\\d+((alpha|beta)\\d+)?${kind}$`);
  return resource ? [...FIELDS.keys()].filter((model) => name.test(model)) : undefined;
}

/** Walks all of `node`, and adds to `problems` on the way. */
function typesOf(node: Node, scope: Scope, problems: Set<string>): Types {
  if (node.op === 'id') return scope.get(node.args);
  const macro = macroAt(node);
  if (macro) return typesOfMacro(macro, scope, problems);

  const operands = childrenOf(node).map((child) => typesOf(child, scope, problems));
  const [first] = operands;
  switch (node.op) {
    case '.':
    case '.?': {
      const found = fieldOf(first, node.args[1]);
      if (found?.length === 0) problems.add(describe(node, first!));
      return known(found);
    }
    case '[]':
    case '[?]': {
      const key = stringAt(node.args[1]);
      return known(key === undefined ? inside(first, LIST, MAP) : fieldOf(first, key));
    }
    case '+':
      return unionOf(operands);
    case '?:':
      return unionOf(operands.slice(1));
    case 'list':
      return listOf(unionOf(operands));
    case 'map':
      return node.args.length === 0 ? [] : undefined;
    case 'rcall':
      return ['value', 'or', 'orValue'].includes(node.args[0]) ? unionOf(operands) : undefined;
    default:
      return undefined;
  }
}

function typesOfMacro({ name, range, variables, bodies }: Macro, scope: Scope, problems: Set<string>): Types {
  const whole = typesOf(range, scope, problems);
  // With one variable, a loop over a map gets its keys. With two, the second is each item or value.
  const item = name.startsWith('opt') ? whole : known(inside(whole, LIST, ...(variables[1] ? [MAP] : [])));
  const inner = new Map([...scope, [variables[0]!, undefined], [variables.at(-1)!, item]]);
  const result = bodies.map((body) => typesOf(body, inner, problems)).at(-1);
  if (name === 'filter') return listOf(item);
  return name === 'map' || name === 'transformList' ? listOf(result) : undefined;
}

/** Empty if none of the types has the field. */
function fieldOf(types: Types, name: string): Types {
  const ofOne = (type: string): Types => {
    if (SCALARS.includes(type) || LIST.test(type)) return [];
    const fields = FIELDS.get(type);
    if (!fields) return known(inside([type], MAP));
    return fields.has(name) ? [fields.get(name)!] : [];
  };
  return known(types) && unionOf(types!.map(ofOne));
}

/** The items or values of those types that are one of the collections. */
function inside(types: Types, ...collections: RegExp[]): Types {
  if (types?.includes('any')) return undefined;
  return types?.flatMap((type) => collections.flatMap((collection) => collection.exec(type)?.[1] ?? []));
}

function listOf(items: Types): Types {
  return items?.map((type) => `Array<${type}>`);
}

function unionOf(all: readonly Types[]): Types {
  return all.every((types) => types !== undefined) ? [...new Set(all.flat())] : undefined;
}

/** Nothing can be said about what is read from a value that has no type. */
function known(types: Types): Types {
  return types?.length ? types : undefined;
}

function describe(node: Node & { op: '.' | '.?' }, types: readonly string[]): string {
  const [parent, name] = [print(node.args[0]), node.args[1]];
  const start = `reads ${print(node)}, but ${parent}`;
  const names = types.flatMap((type) => [...(FIELDS.get(type)?.keys() ?? [])]);
  if (names.length === 0) {
    return types.some((type) => LIST.test(type))
      ? `${start} is a list. Test its items, as in .all(item, item.${name} ...).`
      : `${start} has no fields.`;
  }
  const nearest = nearestName(name, names);
  return (
    `${start} has no field "${name}". ${nearest ? `Did you mean "${nearest}"? ` : ''}` +
    `If your version of Kubernetes does have it, write ${parent}[${node.op.slice(1)}'${name}'].`
  );
}

function typed(type: string, names: string): [name: string, type: string][] {
  return names.split(' ').map((name) => [name, type]);
}
