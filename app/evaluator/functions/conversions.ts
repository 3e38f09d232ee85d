/** The conversions that the CEL library lacks, or in which it takes text that Go refuses. */
import { cannotTell } from '../evaluation.ts';
import { fail, type Library } from './library.ts';

const TIMESTAMP = 'google.protobuf.Timestamp';
const RFC_3339 = /^\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

export const conversions: Library = {
  functions: {
    'int(int): int': (value: bigint) => value,
    'int(uint): int': (value: { value: bigint }) => int64(value.value),
    'int(double): int': (value: number) => int64(BigInt(Math.trunc(value))),
    'int(string): int': (text: string) =>
      /^[+-]?\d{1,100}$/.test(text)
        ? int64(BigInt(text))
        : fail("type conversion error from 'string' to 'int'"),
    [`int(${TIMESTAMP}): int`]: (time: Date) => BigInt(Math.floor(time.getTime() / 1000)),

    'string(string): string': String,
    'string(bool): string': String,
    'string(int): string': String,
    'string(uint): string': String,
    'string(double): string': (value: number) =>
      value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6)
        ? String(value)
        : cannotTell('string() is given a very large or very small double'),
    'string(bytes): string': (bytes: Uint8Array) => new TextDecoder('utf-8', { fatal: true }).decode(bytes),
    'string(google.protobuf.Duration): string': String,
    [`string(${TIMESTAMP}): string`]: () => cannotTell('string() is given a timestamp'),

    [`timestamp(string): ${TIMESTAMP}`]: parseTimestamp,
    [`timestamp(int): ${TIMESTAMP}`]: (seconds: bigint) => new Date(Number(seconds) * 1000),
  },
};

export function int64(value: bigint): bigint {
  return BigInt.asIntN(64, value) === value ? value : fail('integer overflow');
}

function parseTimestamp(text: string): Date {
  const day = text.slice(0, 10);
  // JavaScript takes 30 February for a day in March.
  const isValid =
    RFC_3339.test(text) && Date.parse(text) > -Infinity && new Date(day).toISOString().startsWith(day);
  return isValid ? new Date(text) : fail('a timestamp must look like 2030-01-31T12:00:00Z');
}
