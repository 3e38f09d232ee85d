/**
 * A wgpolicyk8s.io PolicyReport for each namespace, and a ClusterPolicyReport for objects in none. They hold no time,
 * so applying them again writes only a change.
 */
import { dump } from 'js-yaml';
import { NAME, PREFIX } from '../../app/kubernetes/names.ts';
import { printable } from '../../app/messages/printable.ts';
import { groupBy } from '../../app/values/group-by.ts';
import { verdictOf, type Origin } from '../report/report.ts';
import type { AuditReport, OwnerResult } from './owners.ts';

/** Keeps a report of the longest messages within what etcd takes. The summary counts the rest too. */
const MAX_RESULTS = 500;

/** The worst first, so that it is the last to be cut. */
const OUTCOMES = ['error', 'fail', 'warn', 'skip'] as const;

interface ReportResult {
  readonly result: (typeof OUTCOMES)[number];
  readonly rule?: string;
  readonly message: string;
  readonly resources?: readonly object[];
  readonly properties?: Readonly<Record<string, string | undefined>>;
}

export function formatPolicyReports({ results, unreadNamespaces, origin }: AuditReport): string {
  return [...groupBy(results, ({ namespace }) => namespace)]
    .map(([namespace, owners]) => reportOn(namespace, owners, unreadNamespaces.has(namespace), origin))
    .map((report) => `---\n${dump(JSON.parse(JSON.stringify(report, withPrintableText)), { lineWidth: -1 })}`)
    .join('');
}

/** `kubectl describe` and dashboards show these texts as they are. */
function withPrintableText(_key: string, value: unknown): unknown {
  return typeof value === 'string' ? printable(value) : value;
}

function reportOn(
  namespace: string,
  owners: readonly OwnerResult[],
  partial: boolean,
  origin?: Origin,
): object {
  const entries = owners.flatMap(reportResultsOf);
  if (partial)
    entries.push({ result: 'error', message: 'The audit was not allowed to read the whole namespace.' });
  const ranked = OUTCOMES.map(
    (outcome) => [outcome, entries.filter(({ result }) => result === outcome)] as const,
  );
  return {
    apiVersion: 'wgpolicyk8s.io/v1alpha2',
    kind: namespace ? 'PolicyReport' : 'ClusterPolicyReport',
    metadata: {
      name: NAME,
      namespace: namespace || undefined,
      labels: { 'app.kubernetes.io/managed-by': NAME },
      annotations: origin && {
        [`${PREFIX}cluster`]: origin.cluster,
        [`${PREFIX}policy-hash`]: origin.policyHash,
      },
    },
    summary: {
      pass: owners.filter((owner) => verdictOf(owner) === 'allowed').length,
      ...Object.fromEntries(ranked.map(([outcome, { length }]) => [outcome, length])),
    },
    results: ranked
      .flatMap(([, found]) => found)
      .slice(0, MAX_RESULTS)
      .map((entry) => ({ source: NAME, policy: NAME, ...entry })),
  };
}

function reportResultsOf({
  apiVersion,
  kind,
  namespace,
  name,
  uid,
  findings,
  errors = [],
  unchecked = [],
}: OwnerResult): ReportResult[] {
  const resources = [{ apiVersion, kind, namespace, name, uid }];
  return [
    ...findings.map(({ rule, code, mode, message, image }): ReportResult => ({
      rule,
      result: mode === 'enforce' ? 'fail' : 'warn',
      message,
      resources,
      properties: { code, mode, image },
    })),
    ...errors.map(({ code, message }): ReportResult => ({
      result: 'error',
      message,
      resources,
      properties: { code },
    })),
    ...unchecked.map((what): ReportResult => ({
      result: 'skip',
      message: `Not checked: ${what}`,
      resources,
    })),
  ];
}
