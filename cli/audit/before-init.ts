/** Keeps `init` from leaving a policy that would deny what runs now, such as the network plugin. */
import { CoreApi } from '@kubernetes/client-node/dist/gen/index.js';
import { connect, type Cluster } from '../../app/cluster/api/client.ts';
import { NAME, POLICY_FILE } from '../../app/kubernetes/names.ts';
import { InputError, Refusal, messageOf } from '../../app/messages/errors.ts';
import type { Policy } from '../../app/policy/policy.ts';
import { DEFAULT_LAYOUT, commandFor, type Layout } from '../../infra/layout.ts';
import { INIT_TIMEOUT_MS } from '../checkout/kubeconfig.ts';
import { formatReport } from '../report/formats.ts';
import { counted, errorsOf, tally, type Report } from '../report/report.ts';
import { auditByOwner } from './owners.ts';
import { nameOf, unreachable } from './reading.ts';

export const ENFORCE_FLAG = '--enforce';

export interface InitAudit {
  readonly policy: Policy;
  readonly layout?: Layout;
  readonly context?: string;
  /** The user wants this policy, whatever it would deny. */
  readonly enforce?: boolean;
}

/** Resolves to the text to show. Rejects with a Refusal if the policy would deny what runs. It writes nothing. */
export async function auditBeforeInit({
  policy,
  layout = DEFAULT_LAYOUT,
  context,
  enforce,
}: InitAudit): Promise<string> {
  let cluster: Cluster;
  try {
    cluster = await connectOrFail(context);
  } catch (error) {
    if (context !== undefined || !(error instanceof InputError)) throw error;
    return `What runs now was not audited. ${messageOf(error)}\nRun ${commandFor(layout, `${NAME} audit`)} before you push.`;
  }

  const report = await auditByOwner(cluster, { policy });
  const text = `${nameOf(cluster)}, under policy.yaml:\n${await formatReport(report, 'text')}`.trimEnd();
  const { denied } = tally(report);
  const enforces = policy.images?.modes.mayEnforce;
  if (enforce || (denied === 0 && !(enforces && errorsOf(report).length > 0))) return text;
  throw new Refusal(
    [
      `${text}\n`,
      denied > 0
        ? `policy.yaml would deny ${counted(denied, 'workload')} now in the cluster, whose pods could then not be replaced.`
        : 'policy.yaml enforces, and might deny what could not be read.',
      'Nothing was changed. Do one of these, and run init again:',
      ...remediesFor(report, policy, layout).map((remedy) => `  - ${remedy}`),
    ].join('\n'),
  );
}

function remediesFor({ results }: Report, { rules }: Policy, layout: Layout): string[] {
  const denials = results.flatMap(({ findings }) => findings.filter(({ mode }) => mode === 'enforce'));
  const broken = rules
    .filter(({ name }) => denials.some(({ rule }) => rule === name))
    .map(({ name }) => name);
  const isAboutImages = broken.length === 0 || denials.some(({ rule }) => !broken.includes(rule));
  const sections = [...(isAboutImages ? ['images'] : []), ...broken.map((name) => `rules.${name}`)];
  const where = layout.isDefault ? '' : `, in ${POLICY_FILE} or under \`policy\` in ${layout.settingsFile}`;
  return [
    ...(isAboutImages ? [`allow what runs: \`${NAME} learn\` prints the \`images\` section`] : []),
    `start with \`mode: warn\` under ${sections.map((section) => `\`${section}\``).join(' and ')}${where}`,
    `add ${ENFORCE_FLAG}, to keep the policy as it is`,
  ];
}

async function connectOrFail(context: string | undefined): Promise<Cluster> {
  const cluster = connect(context);
  await cluster
    .api(CoreApi, { timeoutMs: INIT_TIMEOUT_MS })
    .getAPIVersions()
    .catch((error) => {
      throw unreachable(cluster, error);
    });
  return cluster;
}
