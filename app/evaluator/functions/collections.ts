/** Lists, sets and optional values. */
import { Optional } from '@marcbachmann/cel-js';
import { cannotTell } from '../evaluation.ts';
import { areEqual, entriesOf } from '../values.ts';
import { int64 } from './conversions.ts';
import { fail, type Library } from './library.ts';

export const collections: Library = {
  functions: {
    'list.isSorted(): bool': (items: unknown[]) =>
      items.every((item, index) => index === 0 || compare(items[index - 1], item) <= 0),
    'list<A>.min(): A': (items: unknown[]) => extreme(items, -1),
    'list<A>.max(): A': (items: unknown[]) => extreme(items, 1),
    'list<A>.sum(): A': sum,
    'list<A>.indexOf(A): int': (items: unknown[], wanted: unknown) =>
      BigInt(items.findIndex((item) => areEqual(item, wanted))),
    'list<A>.lastIndexOf(A): int': (items: unknown[], wanted: unknown) =>
      BigInt(items.findLastIndex((item) => areEqual(item, wanted))),

    'sets::contains(list<A>, list<A>): bool': containsAll,
    'sets::equivalent(list<A>, list<A>): bool': (left: unknown[], right: unknown[]) =>
      containsAll(left, right) && containsAll(right, left),
    'sets::intersects(list<A>, list<A>): bool': (left: unknown[], right: unknown[]) =>
      right.some((item) => containsAll(left, [item])),

    'optional::ofNonZeroValue(A): optional<A>': (value: unknown) =>
      isZero(value) ? Optional.none() : Optional.of(value),
  },
};

export const listEnds: Library = {
  since: 33,
  functions: {
    'list<A>.first(): optional<A>': (items: unknown[]) => Optional.of(items[0]),
    'list<A>.last(): optional<A>': (items: unknown[]) => Optional.of(items.at(-1)),
  },
};

function containsAll(items: unknown[], wanted: unknown[]): boolean {
  return wanted.every((one) => items.some((item) => areEqual(item, one)));
}

function compare(left: unknown, right: unknown): number {
  if (typeof left === 'string' && typeof right === 'string') {
    return Buffer.compare(Buffer.from(left), Buffer.from(right));
  }
  if (!isNumber(left) || !isNumber(right))
    cannotTell('it orders a list of other things than numbers or strings');
  return Number(left > right) - Number(left < right);
}

function extreme(items: unknown[], sign: number): unknown {
  if (items.length === 0) fail('min() or max() called on an empty list');
  return items.reduce((best, item) => (compare(item, best) === sign ? item : best));
}

function sum(items: unknown[]): bigint | number {
  if (items.every((item) => typeof item === 'bigint'))
    return int64(items.reduce((left, right) => left + right, 0n));
  if (items.every((item) => typeof item === 'number')) return items.reduce((left, right) => left + right);
  return cannotTell('it sums a list of other things than ints or doubles');
}

function isNumber(value: unknown): value is bigint | number {
  return typeof value === 'bigint' || typeof value === 'number';
}

function isZero(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? entriesOf(value).length === 0 : !value;
}
