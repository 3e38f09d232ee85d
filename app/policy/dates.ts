/** A calendar day, written in any way that has only one reading. */
import * as z from 'zod';

const MONTHS = [
  'january',
  'february',
  'march',
  'april',
  'may',
  'june',
  'july',
  'august',
  'september',
  'october',
  'november',
  'december',
];

const BLANK = 'is blank. Fill it in, or remove it.';
const NOT_A_DATE =
  'must be a date that exists, with a four-digit year and no time of day, such as 2027-06-30.';

/** Gives the day as `2027-06-30`. YAML reads `20270630` as a number. */
export const calendarDay = z
  .union([z.string(), z.int()], { error: ({ input }) => (input === null ? BLANK : NOT_A_DATE) })
  .transform((written, context) => {
    const [day, other] = readingsOf(String(written));
    if (day !== undefined && other === undefined) return day;
    context.addIssue(day === undefined ? NOT_A_DATE : `could be ${day} or ${other}. Write one of those.`);
    return z.NEVER;
  });

/** The day in UTC, as `2027-06-30`. */
export function formatDay(time: Date | number | string): string {
  return new Date(time).toISOString().slice(0, 10);
}

/** `30/06/2027` has one reading, `01/06/2027` has two, and `2027-02-30` has none. */
function readingsOf(written: string): string[] {
  const parts = written
    .trim()
    .toLowerCase()
    .replace(/^(\d{4})(\d\d)(\d\d)$/, '$1-$2-$3')
    .split(/[-/.,\s]+/);
  if (parts.length !== 3) return [];
  const [first, second, third] = parts as [string, string, string];
  const days = [isoDay(first, second, third), isoDay(third, second, first), isoDay(third, first, second)];
  return [...new Set(days.filter((day) => day !== undefined))];
}

function isoDay(year: string, month: string, day: string): string | undefined {
  if (!/^[1-9]\d{3}$/.test(year) || !/^\d\d?(st|nd|rd|th)?$/.test(day)) return undefined;
  const monthIndex = /^\d\d?$/.test(month)
    ? Number(month) - 1
    : MONTHS.findIndex((name) => month.length >= 3 && name.startsWith(month));
  const date = new Date(Date.UTC(Number(year), monthIndex, parseInt(day)));
  // A day or a month that does not exist rolls over into another month.
  return date.getUTCMonth() === monthIndex ? formatDay(date) : undefined;
}
