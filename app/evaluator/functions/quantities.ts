/** Resource quantities, such as `500m` and `1.5Gi`. */
import { cannotTell } from '../evaluation.ts';
import { fail, type Library } from './library.ts';

const NANOS = 10n ** 9n;
const DECIMAL_SUFFIXES = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY_SUFFIXES = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const SYNTAX = /^([+-]?)(\d{0,100})(?:\.(\d{0,100}))?(?:[eE]([+-]?\d{1,2})|([KMGTPE]i)|([numkMGTPE]))?$/;
/** Above this, whether Kubernetes holds a quantity as an int depends on how it was written. */
const MAX_PLAIN = 10n ** 13n * NANOS;

class Quantity {
  constructor(
    readonly nanos: bigint,
    /** Written with no fraction, so that Kubernetes holds it as an int. */
    readonly isPlain: boolean,
  ) {}

  equals(other: Quantity): boolean {
    return this.nanos === other.nanos;
  }

  plus(other: Quantity | bigint, sign: bigint): Quantity {
    const { nanos, isPlain } = typeof other === 'bigint' ? new Quantity(other * NANOS, true) : other;
    return new Quantity(this.nanos + sign * nanos, this.isPlain && isPlain);
  }

  isInteger(): boolean {
    if (this.nanos % NANOS !== 0n) return false;
    if (this.isPlain && this.nanos < MAX_PLAIN && this.nanos > -MAX_PLAIN) return true;
    return cannotTell('whether a quantity such as 1.5Gi or 1000m is an integer depends on how it is stored');
  }
}

const signOf = (value: bigint): bigint => BigInt(Math.sign(Number(value)));

export const quantities: Library = {
  types: { Quantity },
  functions: {
    'quantity(string): Quantity': (text: string) =>
      parseQuantity(text) ?? fail('not a quantity, such as 500m or 1Gi'),
    'isQuantity(string): bool': (text: string) => parseQuantity(text) !== undefined,
    'sign(Quantity): int': ({ nanos }: Quantity) => signOf(nanos),
    'Quantity.isGreaterThan(Quantity): bool': (left: Quantity, right: Quantity) => left.nanos > right.nanos,
    'Quantity.isLessThan(Quantity): bool': (left: Quantity, right: Quantity) => left.nanos < right.nanos,
    'Quantity.compareTo(Quantity): int': (left: Quantity, right: Quantity) =>
      signOf(left.nanos - right.nanos),
    'Quantity.add(Quantity): Quantity': (left: Quantity, right: Quantity) => left.plus(right, 1n),
    'Quantity.add(int): Quantity': (left: Quantity, right: bigint) => left.plus(right, 1n),
    'Quantity.sub(Quantity): Quantity': (left: Quantity, right: Quantity) => left.plus(right, -1n),
    'Quantity.sub(int): Quantity': (left: Quantity, right: bigint) => left.plus(right, -1n),
    'Quantity.isInteger(): bool': (quantity: Quantity) => quantity.isInteger(),
    'Quantity.asInteger(): int': (quantity: Quantity) =>
      quantity.isInteger() ? quantity.nanos / NANOS : fail('cannot convert value to integer'),
    'Quantity.asApproximateFloat(): double': ({ nanos }: Quantity) => Number(`${nanos}e-9`),
  },
};

export function parseQuantity(text: string): Quantity | undefined {
  const match = SYNTAX.exec(text);
  if (!match || text === '') return undefined;
  const [, sign, whole = '', fraction = '', exponent, binary = '', decimal = ''] = match;
  if (whole + fraction === '') cannotTell('it reads a quantity that has no digits');
  const power = Number(exponent ?? 3 * DECIMAL_SUFFIXES.indexOf(decimal) - 9) - fraction.length;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(BINARY_SUFFIXES.indexOf(binary)) * NANOS;
  const scale = 10n ** BigInt(Math.abs(power));
  // Kubernetes rounds up to a billionth, and caps a binary quantity at the largest int.
  let nanos = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  if (binary && nanos >= 2n ** 63n * NANOS) nanos = (2n ** 63n - 1n) * NANOS;
  return new Quantity(sign === '-' ? -nanos : nanos, power >= 0);
}

/** As the API server stores a resource quantity: `0.5` becomes `500m`, and `1024Mi` becomes `1Gi`. */
export function canonicalQuantity(text: string): string {
  const quantity = /\d/.test(text) ? parseQuantity(text) : undefined;
  if (!quantity || quantity.nanos < 0n) return text;
  // A container's resources are rounded up to a thousandth.
  const millis = (quantity.nanos + 999_999n) / 1_000_000n;
  if (millis === 0n) return '0';
  const isBinary = text.endsWith('i') && millis % 1000n === 0n && millis >= 1_024_000n;
  const [base, suffixes] = isBinary ? [1024n, BINARY_SUFFIXES] : [1000n, DECIMAL_SUFFIXES.slice(2)];
  let [value, step] = [isBinary ? millis / 1000n : millis, 0];
  for (; value % base === 0n && step < suffixes.length - 1; step++) value /= base;
  if (/[eE][+-]?\d/.test(text)) return step === 1 ? `${value}` : `${value}e${3 * step - 3}`;
  return `${value}${suffixes[step]}`;
}
