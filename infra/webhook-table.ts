/** A summary of the webhook configurations, for the people who review a change to them. */
import type { MutatingPolicy } from '../app/rules/mutating-policies.ts';
import type { Webhook } from '../app/rules/webhooks.ts';
import type { Gate } from './gate.ts';

export const WEBHOOK_TABLE = 'webhooks.md';

export function webhookTable({ webhooks, changes }: Gate): string {
  return [
    '# Webhooks',
    '',
    '`cdk8s synth` writes this page. It lists the requests that call the webhook. The API server decides all others by',
    "itself, also during an outage: it admits them, unless they break one of your `rules` or a namespace's labels forbid",
    'their image.',
    '',
    ...table(
      ['Webhook', 'Namespaces', 'Resources', 'Called when', 'While it is down, such a request is'],
      webhooks.map(rowOf),
    ),
    ...notesOn(webhooks),
    ...sectionOn(changes.policies),
  ].join('\n');
}

function notesOn(webhooks: readonly Webhook[]): string[] {
  if (!webhooks.some(({ name }) => name.includes('-fail-open'))) return [];
  return [
    'A `-fail-open` row covers only the namespaces or signature entries that are in `warn` or `audit` mode. If a request',
    'matches several rows, it is refused when any of them says so.',
    '',
  ];
}

function sectionOn(policies: readonly MutatingPolicy[]): string[] {
  if (policies.length === 0) return [];
  const rows = policies.flatMap(({ resources, changes }) =>
    changes.map(({ what, except }) => [namesOf(resources), what, except]),
  );
  return [
    '## Changes that the API server makes itself',
    '',
    'It makes them also while the webhook is down. It leaves to the webhook an update of a Pod, a very large Pod and a',
    'malformed image name. If it leaves one change to a new Pod, it leaves the later ones too.',
    '',
    ...table(['Resources', 'The API server', 'It also leaves to the webhook'], rows),
  ];
}

function table(header: readonly string[], rows: readonly string[][]): string[] {
  return [...[header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`), ''];
}

function namesOf(resources: Webhook['resources']): string {
  return [...new Set(resources.flatMap(({ resources }) => resources))].join(', ');
}

function rowOf(webhook: Webhook): string[] {
  const { name, phase, where, objectSelector, when, conditionDropped, failurePolicy } = webhook;
  const labels = objectSelector.map(({ key, operator, values }) =>
    `${key} ${operator} ${values.join(', ')}`.trim(),
  );
  const resources = namesOf(webhook.resources);
  const admitted = phase === 'mutate' ? 'admitted unchanged' : 'admitted unchecked';
  return [
    `${name} (${phase}s)`,
    where,
    labels.length > 0 ? `${resources}, if ${labels.join(' and ')}` : resources,
    conditionDropped ? 'always, because its condition is too large for CEL' : when.join('; '),
    failurePolicy === 'Fail' ? 'refused' : admitted,
  ].map((cell) => cell.replaceAll('*', '\\*'));
}
