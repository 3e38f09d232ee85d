/**
 * Tells the API server which namespaces a webhook applies to. A webhook's condition cannot see a namespace's labels,
 * and its selector can express neither a glob nor an "or". So a set of namespaces is split into regions that do not
 * overlap, and each region gets a webhook.
 */
import {
  FALSE,
  TRUE,
  and,
  choose,
  escapeRegex,
  global,
  isOneOf,
  literal,
  matches,
  not,
  or,
} from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { NAMESPACE_NAME_LABEL } from '../kubernetes/names.ts';
import type { Modes } from '../policy/modes.ts';
import { NamespaceSet, type NamespaceSelector } from '../policy/namespaces.ts';
import type { Requirement } from '../policy/pod-schema.ts';
import { groupBy } from '../values/group-by.ts';
import { NAMESPACE_NAME, label } from './request.ts';

/** Namespaces that one webhook can choose, with one `namespaceSelector` and a condition on the name. */
export interface Region {
  /** A namespace must be in each of these. Each holds only names and globs, or only values of one label. */
  readonly within: readonly NamespaceSet[];
  readonly except: NamespaceSet;
}

const NONE = new NamespaceSet([]);

/** The request's Namespace, in an admission policy. A webhook's condition cannot read this variable. */
export const NAMESPACE_OBJECT = global('namespaceObject');

/**
 * Splits a set into regions that do not overlap: `[shop, tier=prod]` gives "shop" and "tier=prod, except shop". An
 * undefined set stands for every namespace.
 */
export function inside(set: NamespaceSet | undefined): Region[] {
  if (!set) return outside(NONE);
  const parts = [set.selectors.filter(({ by }) => by !== 'label'), ...labelsByKey(set).values()];
  return parts.flatMap((part, index) =>
    part.length > 0
      ? [{ within: [new NamespaceSet(part)], except: new NamespaceSet(parts.slice(0, index).flat()) }]
      : [],
  );
}

/** The region of the namespaces that are in none of the sets. */
export function outside(...sets: NamespaceSet[]): Region[] {
  return [{ within: [], except: new NamespaceSet(sets.flatMap(({ selectors }) => selectors)) }];
}

export function intersect(...all: Region[][]): Region[] {
  return all.reduce((left, right) => left.flatMap((one) => right.flatMap((other) => overlapOf(one, other))));
}

/** Splits all namespaces into those whose mode is `enforce`, as `Modes.in` decides it, and all others. */
export function regionsByMode({ byDefault, overrides }: Modes): { enforcing: Region[]; others: Region[] } {
  const chosen = (enforces: boolean, byName: boolean): NamespaceSet =>
    new NamespaceSet(
      overrides
        .filter(
          ({ mode, selector }) => (mode === 'enforce') === enforces && (selector.by === 'name') === byName,
        )
        .map(({ selector }) => selector),
    );
  const [enforcedNames, enforcedPatterns] = [chosen(true, true), chosen(true, false)];
  const [unenforcedNames, unenforcedPatterns] = [chosen(false, true), chosen(false, false)];
  if (byDefault !== 'enforce') {
    return {
      enforcing: [
        ...inside(enforcedNames),
        ...intersect(inside(enforcedPatterns), outside(enforcedNames, unenforcedNames)),
      ],
      others: [
        ...outside(enforcedNames, enforcedPatterns),
        ...intersect(inside(enforcedPatterns), inside(unenforcedNames)),
      ],
    };
  }
  const unnamed = intersect(inside(unenforcedPatterns), outside(enforcedNames, unenforcedNames));
  return {
    enforcing: [
      ...outside(unenforcedNames, unenforcedPatterns),
      ...intersect(inside(unenforcedPatterns), inside(enforcedNames)),
      ...intersect(unnamed, inside(enforcedPatterns)),
    ],
    others: [...inside(unenforcedNames), ...intersect(unnamed, outside(enforcedPatterns))],
  };
}

/** The part of a region that a `namespaceSelector` can express. */
export function selectorOf({ within, except }: Region): Requirement[] {
  const requirements = (set: NamespaceSet, isIn: boolean): Requirement[] => {
    const byName = [NAMESPACE_NAME_LABEL, isIn && set.globs.length > 0 ? [] : set.names] as const;
    const byLabel = [...labelsByKey(set)].map(([key, all]) => [key, all.map(({ value }) => value)] as const);
    return [byName, ...byLabel].flatMap(([key, values]): Requirement[] => {
      const listed = values.filter((value) => value !== undefined).sort();
      if (listed.length < values.length)
        return [{ key, operator: isIn ? 'Exists' : 'DoesNotExist', values: [] }];
      return listed.length > 0 ? [{ key, operator: isIn ? 'In' : 'NotIn', values: listed }] : [];
    });
  };
  return [...within.flatMap((set) => requirements(set, true)), ...requirements(except, false)];
}

/** The part of a region that needs a CEL condition: its globs. */
export function conditionOf({ within, except }: Region): Condition {
  return and(...within.filter(({ globs }) => globs.length > 0).map(isNamedIn), not(matchesAny(except.globs)));
}

/** Whether the request's namespace is in the set by its name or by a glob. */
export function isNamedIn({ names, globs }: NamespaceSet): Condition {
  return or(isOneOf(NAMESPACE_NAME, names), matchesAny(globs));
}

/**
 * How a CEL expression treats namespace labels. An admission policy reads the `exact` ones. A webhook's condition
 * cannot read them, so it assumes either that every test of a label matches or that none does.
 */
export type LabelView = 'exact' | 'assume-match' | 'assume-no-match';

/** The view to use under a `not`: to assume the most is allowed, assume that no `deny` by label matches. */
export function opposite(view: LabelView): LabelView {
  return view === 'exact' ? view : view === 'assume-match' ? 'assume-no-match' : 'assume-match';
}

/** Whether the request's namespace is in the set. An undefined set stands for every namespace. */
export function isInNamespaces(set: NamespaceSet | undefined, view: LabelView): Condition {
  if (!set) return TRUE;
  return or(
    isNamedIn(set),
    view === 'exact' ? isLabelledAs(set) : literal(view === 'assume-match' && set.labels.length > 0),
  );
}

/** Whether the mode of the request's namespace is `enforce`. For an admission policy, which can read labels. */
export function isEnforced(modes: Modes): Condition {
  return or(
    ...regionsByMode(modes).enforcing.map(({ within, except }) =>
      and(...within.map((set) => isInNamespaces(set, 'exact')), not(isInNamespaces(except, 'exact'))),
    ),
  );
}

/** Empty if the request's namespace lacks the label. */
export function namespaceLabel(key: string): Cel<string> {
  if (key === NAMESPACE_NAME_LABEL) return NAMESPACE_NAME;
  const { isSet, value } = label(key, NAMESPACE_OBJECT);
  return choose(isSet, value, '');
}

/** Whether a Namespace object is in the set by one of its labels. */
export function isLabelledAs(set: NamespaceSet, namespace: Cel = NAMESPACE_OBJECT): Condition {
  return or(
    ...[...labelsByKey(set)].map(([key, selectors]) => {
      const { isSet, value } = label(key, namespace);
      const values = selectors.flatMap((selector) => selector.value ?? []);
      return and(isSet, values.length < selectors.length ? TRUE : isOneOf(value, values));
    }),
  );
}

/** As in "tier=prod, except kube-system". */
export function describeRegion({ within, except }: Region): string {
  const where = within.map(({ texts }) => texts.join(', ')).join(' and ') || 'all';
  return except.selectors.length > 0 ? `${where}, except ${except.texts.join(', ')}` : where;
}

export function matchesAny(globs: readonly string[], name = NAMESPACE_NAME): Condition {
  const regexOf = (glob: string): string =>
    /^\*+$/.test(glob) ? '.+' : glob.split('*').map(escapeRegex).join('.*');
  return or(FALSE, ...globs.map((glob) => matches(name, `^${regexOf(glob)}$`)));
}

function labelsByKey({ labels }: NamespaceSet): Map<string, NamespaceSet['labels'][number][]> {
  return groupBy(labels, ({ key }) => key);
}

/** The intersection of two regions. It is empty if their selectors alone show that no namespace is in both. */
function overlapOf(one: Region, other: Region): Region[] {
  const sets = [...one.within, ...other.within];
  const except = new NamespaceSet([...one.except.selectors, ...other.except.selectors]);
  const within = sets.map(
    (set) =>
      new NamespaceSet(
        set.selectors.filter(
          (selector) => !except.covers(selector) && sets.every((all) => mayOverlap(selector, all)),
        ),
      ),
  );
  if (within.some(({ selectors }) => selectors.length === 0)) return [];
  // If one set holds only exact names, they were filtered above by all other names and globs, so only labels remain.
  const names = within.find((set) => set.names.length === set.selectors.length);
  if (!names) return [{ within, except }];
  return [
    {
      within: [names, ...within.filter(({ labels }) => labels.length > 0)],
      except: new NamespaceSet(except.labels),
    },
  ];
}

/** False only if no namespace that the selector chooses can be in the set, as with `tier=dev` and `[tier=prod]`. */
function mayOverlap(selector: NamespaceSelector, set: NamespaceSet): boolean {
  const comparable =
    selector.by === 'label'
      ? selector.value !== undefined && set.labels[0]?.key === selector.key
      : selector.by === 'name' && set.labels.length === 0;
  return !comparable || set.covers(selector);
}
