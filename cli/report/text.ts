/** For people: a line for each finding, which editors can jump to, and the counts last. */
import picocolors from 'picocolors';
import { printable } from '../../app/messages/printable.ts';
import { CONSEQUENCES } from '../../app/rules/engine.ts';
import {
  counted,
  errorsOf,
  messageWithCode,
  notesOf,
  prefixOf,
  tally,
  titleOf,
  type Report,
  type Result,
} from './report.ts';

type Colors = ReturnType<typeof picocolors.createColors>;

/** The library's own choice would colour a pipe too, in CI and on Windows. */
export function terminalColors(): Colors {
  return picocolors.createColors(process.stdout.isTTY === true && process.stdout.hasColors());
}

export function write(report: Report): string {
  const colors = terminalColors();
  const remedies = report.results.flatMap(({ findings }) => findings.flatMap(({ remedy }) => remedy ?? []));
  const blocks = [
    report.results.flatMap(({ diff }) => (diff ? diffLines(diff, colors) : [])),
    report.results.flatMap((result) => findingLines(result, report, colors)),
    [...new Set(remedies)].map(printable),
    errorsOf(report).map(
      (error) => `${printable(prefixOf(error))}${colors.red('error')}: ${printable(error.message)}`,
    ),
    [...[...notesOf(report), ...originLines(report)].map(printable), colors.bold(summaryOf(report))],
  ];
  return blocks.flatMap((lines) => (lines.length > 0 ? `${lines.join('\n')}\n` : [])).join('\n');
}

function findingLines(result: Result, { strict }: Report, colors: Colors): string[] {
  const { red, yellow, green, cyan, bold } = colors;
  const { findings, unchecked = [], comparison } = result;
  const paint = { enforce: red, warn: yellow, audit: cyan };
  const newly = comparison ? 'newly ' : '';
  const lineFor = (label: string, message: string, line?: number): string =>
    `${printable(prefixOf(result, line))}${label}: ${bold(printable(titleOf(result)))}: ${printable(message)}`;
  return [
    ...findings.map((one) =>
      lineFor(paint[one.mode](newly + CONSEQUENCES[one.mode]), messageWithCode(one), one.line),
    ),
    ...(comparison?.resolved ?? []).map((one) => {
      const label = comparison?.after === 'allowed' ? 'newly allowed' : 'resolved';
      return lineFor(green(label), `was ${CONSEQUENCES[one.mode]}: ${messageWithCode(one)}`, one.line);
    }),
    ...(comparison?.mutationChanged
      ? [lineFor(cyan('changed'), 'it or its Pods would be stored differently')]
      : []),
    // With --strict these fail the run, so each names its object. The notes list them either way.
    ...(strict ? unchecked : []).map((what) => lineFor(yellow('not checked'), what)),
  ];
}

function diffLines(diff: string, { green, red, cyan }: Colors): string[] {
  const paint: Record<string, typeof red | undefined> = { '+': green, '-': red, '@': cyan };
  const lines = diff.trimEnd().split('\n').map(printable);
  return lines.map((line) => paint[line.charAt(0)]?.(line) ?? line);
}

function originLines({ origin }: Report): string[] {
  return origin ? [`Cluster ${origin.cluster}, policy ${origin.policyHash}.`] : [];
}

function summaryOf(report: Report): string {
  const { checked, skipped = [], against } = report;
  const errors = errorsOf(report);
  return [
    errors.length > 0 && `Incomplete: ${counted(errors.length, 'error')}.`,
    skipped.length > 0 && `Skipped ${counted(skipped.length, 'file')} with no manifest.`,
    `Checked ${counted(checked, 'object')}${against === undefined ? '' : ` against ${printable(against)}`}:`,
    `${countsOf(report).join(', ')}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** The number of denials, and each other count that is not 0. */
function countsOf(report: Report): string[] {
  const { denied, warned, audited, unchecked } = tally(report);
  const newly = report.against === undefined ? '' : 'newly ';
  const count = (holds: (result: Result) => unknown): number => report.results.filter(holds).length;
  const others = {
    [`${newly}warned`]: warned,
    [`${newly}audited`]: audited,
    'newly allowed': count(({ comparison }) => comparison?.after === 'allowed' && comparison.resolved.length),
    changed: count(({ comparison, changedBy }) =>
      comparison ? comparison.mutationChanged : changedBy?.length,
    ),
    'not fully checked': unchecked,
  };
  const found = Object.entries(others).filter(([, number]) => number > 0);
  return [`${denied} ${newly}denied`, ...found.map(([what, number]) => `${number} ${what}`)];
}
