/** Checks that the API server will accept the pods' certificate now, during this push, and after the next rotation. */
import { filesOnDisk } from '../../infra/fork-files.ts';
import type { Installation } from '../../infra/installation.ts';
import { commandFor, type Layout } from '../../infra/layout.ts';
import { unsealedShape } from '../../infra/sealed.ts';
import {
  NOTICE_DAYS,
  daysLeft,
  expiryDate,
  issuerOf,
  parseBundle,
  pushedPairs,
  readPairs,
  serviceNames,
  type Pair,
  type Pairs,
} from '../checkout/pairs.ts';
import { error, warning, type Finding } from './finding.ts';

export function certificateFindings(root: string, { settings, layout, distrusted }: Installation): Finding[] {
  const pairs = readPairs(filesOnDisk(root), layout);
  const { served, next, bundle } = pairs;
  if (!served) {
    return [
      error(
        `${layout.servedPair}: is missing, or lacks its certificate annotation. Run ${commandFor(layout, 'init')}, or else ${commandFor(layout, 'rotate --fresh')}.`,
      ),
    ];
  }
  const [host] = serviceNames(settings.namespace);
  const leaked = parseBundle(distrusted, layout.distrusted);
  return [
    ...pairProblems(served, pairs, host, layout).map(error),
    ...expiryFindings(served, layout),
    ...(next
      ? pairProblems(next, pairs, host, layout).map(error)
      : [warning(`${layout.nextPair}: is missing, so no rotation is prepared. ${restoreAdvice(layout)}`)]),
    ...(bundle.some((ca) => leaked.some((one) => one.raw.equals(ca.raw)))
      ? [
          error(
            `${layout.caBundle}: trusts a CA that ${layout.distrusted} lists as leaked. Run ${commandFor(layout, 'rotate --leaked')}.`,
          ),
        ]
      : []),
    ...missingOverlap(pushedPairs(root, layout, settings.revision), pairs, leaked, layout),
  ];
}

function pairProblems(pair: Pair, { bundle }: Pairs, host: string, layout: Layout): string[] {
  const { keys } = unsealedShape(pair.secret);
  return [
    !issuerOf(pair, bundle) &&
      `its certificate is outside the bundle: no CA in ${layout.caBundle} signed it.`,
    !pair.certificate.checkHost(host) && `its certificate is not for ${host}.`,
    !(keys.includes('tls.crt') && keys.includes('tls.key')) && 'lacks tls.crt or tls.key.',
  ].flatMap((problem) => (problem ? [`${pair.secret.file}: ${problem} ${restoreAdvice(layout)}`] : []));
}

function expiryFindings({ certificate }: Pair, layout: Layout): Finding[] {
  const days = daysLeft(certificate);
  const date = expiryDate(certificate);
  if (days < 0)
    return [
      error(`${layout.servedPair}: its certificate expired on ${date}. Run ${commandFor(layout, 'rotate')}.`),
    ];
  if (days > NOTICE_DAYS) return [];
  return [
    warning(
      `${layout.servedPair}: its certificate expires on ${date}, in ${Math.ceil(days)} days. Run ${commandFor(layout, 'rotate')}.`,
    ),
  ];
}

/**
 * `rotate --fresh` breaks the overlap on purpose, so this is only a warning. `rotate --leaked` needs it in one direction
 * only, because its pods are replaced before the leaked CA leaves the bundle.
 */
function missingOverlap(
  pushed: Pairs | undefined,
  own: Pairs,
  leaked: Pairs['bundle'],
  layout: Layout,
): Finding[] {
  if (!pushed) return [];
  if (issuerOf(own.served, pushed.bundle) && issuerOf(pushed.served, [...own.bundle, ...leaked])) return [];
  return [
    warning(
      `${layout.caBundle}: trust does not overlap with the last push, so calls may fail until this one is synced.`,
    ),
  ];
}

function restoreAdvice(layout: Layout): string {
  return `Restore ${layout.sealed}/ from Git, or run ${commandFor(layout, 'rotate --fresh')}.`;
}
