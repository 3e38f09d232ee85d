/** policy.yaml as a whole. Each section has a file of its own beside this one. */
import { hash } from 'node:crypto';
import { dirname } from 'node:path';
import * as z from 'zod';
import { parsePattern } from '../images/parse-pattern.ts';
import { NAME, POLICY_FILE } from '../kubernetes/names.ts';
import { InputError } from '../messages/errors.ts';
import { checkDocument, readDocument } from '../yaml/config-file.ts';
import { auditSection } from './audit.ts';
import { flag } from './fields.ts';
import { imagesSection } from './images.ts';
import { namespacesOf, parseSelector, type NamespaceSet } from './namespaces.ts';
import { pullSecretsSection } from './pull-secrets.ts';
import { rulesSection } from './rules.ts';
import { checkSidecars, sidecarsSection } from './sidecars.ts';
import { twoStepSection } from './two-step.ts';

/** It stays text: zod leaves the default of a transformed value out of the JSON schema. */
const exemptNamespace = z
  .string()
  .trim()
  .superRefine((text, context) => {
    const by = parseSelector(text)?.by;
    if (by === 'label') {
      context.addIssue(
        'cannot be a label: whoever may label a namespace could then exempt it. Use a name or a glob.',
      );
    } else if (!by)
      context.addIssue('must be a namespace name such as kube-system, or a glob such as "openshift-*".');
  });

const sections = z.strictObject({
  exemptNamespaces: z
    .array(exemptNamespace)
    .default(['kube-system', 'argocd'])
    .describe(
      "Names or globs of namespaces whose workloads are left alone. The controller's own is always added.",
    ),
  images: imagesSection.optional().describe('Which images may run.'),
  annotate: flag.default(false).describe('Add the status annotation to new Deployments and Services.'),
  sidecars: sidecarsSection.describe('Containers to add to new pods, by template name.'),
  pullSecrets: pullSecretsSection.describe('Secrets to copy into namespaces and to reference from pods.'),
  rules: rulesSection.describe('Your own rules in CEL, by name. The API server enforces them.'),
  twoStep: twoStepSection.optional().describe("Where a person's write needs a one-time code."),
  audit: auditSection.optional().describe('Repeat the audit of what runs, and export it as a metric.'),
});
export type Sections = z.infer<typeof sections>;

export const policySchema = sections.transform((policy, context) => {
  checkSidecars({ ...policy, exempt: namespacesOf(policy.exemptNamespaces) }, context);
  return policy;
});

export interface Policy extends Omit<Sections, 'exemptNamespaces'> {
  /** Where the controller runs. It is always exempt, so that it can restart. */
  readonly ownNamespace: string;
  /** Where Argo CD runs, if that is known to be in this cluster. */
  readonly argocdNamespace?: string;
  /** The folder of the policy's file. The trust roots that it names are there too. */
  readonly folder: string;
  /** `exemptNamespaces` and our own. It holds no labels. */
  readonly exempt: NamespaceSet;
  /**
   * A hash of the sections that change or judge Pods. It is in each workload webhook's path: see app/rules/rollout.ts.
   */
  readonly revision: string;
}

export function parsePolicy(source: string, file = POLICY_FILE, ownNamespace: string = NAME): Policy {
  const document = readDocument(source, file);
  if (document.isEmpty) {
    throw new InputError(
      `${file}:1: is empty, as a failed download leaves it. For a policy that allows everything, write {}.`,
    );
  }
  const { exemptNamespaces, ...policy } = checkDocument(policySchema, document);
  const { images, sidecars, pullSecrets } = document.value as Record<keyof Sections, unknown>;
  return {
    ...policy,
    ownNamespace,
    folder: dirname(file),
    exempt: namespacesOf([...exemptNamespaces, ownNamespace]),
    revision: hash('sha256', JSON.stringify([images, sidecars, pullSecrets])).slice(0, 10),
  };
}

/** The policy that `WHITELIST_REGISTRIES="docker.io,gcr.io"` stands for. */
export function policyFromWhitelist(list: string, ownNamespace: string = NAME): Policy {
  const allow = list.split(',').filter((entry) => entry.trim() !== '');
  if (allow.length === 0) {
    throw new InputError(
      'WHITELIST_REGISTRIES is empty, so no pod could run. List registries: docker.io,gcr.io',
    );
  }
  for (const parsed of allow.map(parsePattern)) {
    if ('malformed' in parsed) throw new InputError(`WHITELIST_REGISTRIES: ${parsed.malformed}`);
  }
  return parsePolicy(
    JSON.stringify({ images: { allow }, annotate: true }),
    'WHITELIST_REGISTRIES',
    ownNamespace,
  );
}
