/** What a finding leads to in each namespace. Both the verdict and a webhook's failurePolicy follow from it. */
import * as z from 'zod';
import { NamespaceSet, type Namespace, type NamespaceSelector } from './namespaces.ts';

/**
 * The strictest comes first. `enforce` denies, `warn` warns the user, and `audit` only writes to the API server's audit
 * log.
 */
export const MODES = ['enforce', 'warn', 'audit'] as const;
export const mode = z.enum(MODES);
export type Mode = (typeof MODES)[number];

export interface ModeOverride {
  readonly selector: NamespaceSelector;
  readonly mode: Mode;
}

export class Modes {
  /** One for each selector. If the policy spells one in two ways, as `tier=prod` and `tier==prod`, the stricter holds. */
  readonly overrides: readonly ModeOverride[];
  readonly #namespaces: NamespaceSet;
  readonly #bySelector: ReadonlyMap<string, Mode>;

  constructor(
    readonly byDefault: Mode,
    overrides: readonly ModeOverride[] = [],
  ) {
    this.#namespaces = new NamespaceSet(overrides.map(({ selector }) => selector));
    const strictestLast = overrides.toSorted(
      (one, other) => MODES.indexOf(other.mode) - MODES.indexOf(one.mode),
    );
    this.#bySelector = new Map(strictestLast.map(({ selector, mode }) => [selector.text, mode]));
    this.overrides = overrides.filter(({ selector, mode }) => this.#bySelector.get(selector.text) === mode);
  }

  get mayEnforce(): boolean {
    return this.byDefault === 'enforce' || this.overrides.some(({ mode }) => mode === 'enforce');
  }

  /** The mode that is set for the namespace's exact name, or else the strictest of those that match it. */
  in(namespace: Namespace): Mode {
    const named = this.#bySelector.get(namespace.name);
    if (named) return named;
    const texts = [
      ...this.#namespaces.matchingName(namespace.name),
      ...this.#namespaces.matchingLabels(namespace),
    ];
    const matching = texts.map((text) => this.#bySelector.get(text));
    return MODES.find((one) => matching.includes(one)) ?? this.byDefault;
  }

  /** As `in`. If the namespace's labels cannot be read, it is the strictest mode that any labels could give it. */
  atWorstIn(namespace: Namespace): Mode {
    try {
      return this.in(namespace);
    } catch {
      const byGlob = this.#namespaces.matchingName(namespace.name);
      const texts = [...byGlob, ...this.#namespaces.labels.map(({ text }) => text)];
      const possible = texts.map((text) => this.#bySelector.get(text));
      if (byGlob.length === 0) possible.push(this.byDefault);
      return MODES.find((one) => possible.includes(one))!;
    }
  }
}

export const ENFORCED = new Modes('enforce');
