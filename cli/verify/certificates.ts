/** Will the API server accept the certificate that the pods serve: now, during this push, and after the next? */
import type { Installation } from '../../infra/installation.ts';
import { CA_BUNDLE, DISTRUSTED, NEXT_PAIR, SERVED_PAIR } from '../../infra/layout.ts';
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

const START_ANEW = 'Restore sealed/ from Git, or run `rotate --fresh`.';

export function certificateFindings(root: string, { settings, distrusted }: Installation): Finding[] {
  const pairs = readPairs(root);
  const { served, next, bundle } = pairs;
  if (!served) {
    return [
      error(
        `${SERVED_PAIR}: is missing, or lacks its certificate annotation. Run \`init\`, or else \`rotate --fresh\`.`,
      ),
    ];
  }
  const [host] = serviceNames(settings.namespace);
  const leaked = new Set(parseBundle(distrusted, DISTRUSTED).map(({ fingerprint256 }) => fingerprint256));
  return [
    ...pairProblems(served, pairs, host).map(error),
    ...expiry(served),
    ...(next
      ? pairProblems(next, pairs, host).map(error)
      : [warning(`${NEXT_PAIR}: is missing, so no rotation is prepared. ${START_ANEW}`)]),
    ...(bundle.some(({ fingerprint256 }) => leaked.has(fingerprint256))
      ? [error(`${CA_BUNDLE}: trusts a CA that ${DISTRUSTED} lists as leaked. Run \`rotate --leaked\`.`)]
      : []),
    ...unsafeStep(pushedPairs(root, settings.revision), pairs),
  ];
}

function pairProblems(pair: Pair, { bundle }: Pairs, host: string): string[] {
  const { keys } = unsealedShape(pair.secret);
  return [
    !issuerOf(pair, bundle) && `its certificate is outside the bundle: no CA in ${CA_BUNDLE} signed it.`,
    !pair.certificate.checkHost(host) && `its certificate is not for ${host}.`,
    !(keys.includes('tls.crt') && keys.includes('tls.key')) && 'lacks tls.crt or tls.key.',
  ].flatMap((problem) => (problem ? [`${pair.secret.file}: ${problem} ${START_ANEW}`] : []));
}

function expiry({ certificate }: Pair): Finding[] {
  const days = daysLeft(certificate);
  const date = expiryDate(certificate);
  if (days < 0) return [error(`${SERVED_PAIR}: its certificate expired on ${date}. Run \`rotate\`.`)];
  if (days > NOTICE_DAYS) return [];
  return [
    warning(
      `${SERVED_PAIR}: its certificate expires on ${date}, in ${Math.ceil(days)} days. Run \`rotate\`.`,
    ),
  ];
}

/** `rotate --leaked` and `--fresh` take such a step on purpose, so it is no error. */
function unsafeStep(pushed: Pairs | undefined, own: Pairs): Finding[] {
  if (!pushed || (issuerOf(own.served, pushed.bundle) && issuerOf(pushed.served, own.bundle))) return [];
  return [
    warning(
      `${CA_BUNDLE}: trust does not overlap with the last push, so calls may fail until this one is synced.`,
    ),
  ];
}
