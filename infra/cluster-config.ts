/** One cluster's policy and settings: the base files, with clusters/NAME.yaml merged over them. */
import { dump } from 'js-yaml';
import * as z from 'zod';
import { NAME, POLICY_FILE } from '../app/kubernetes/names.ts';
import { InputError, quote } from '../app/messages/errors.ts';
import type { FieldPath } from '../app/messages/field-path.ts';
import { nearestName } from '../app/messages/nearest.ts';
import { namespaceName } from '../app/policy/fields.ts';
import { parsePolicy, policySchema, type Policy } from '../app/policy/policy.ts';
import { isFields, type Fields } from '../app/values/fields.ts';
import {
  checkDocument,
  describeProblem,
  readDocument,
  type ConfigDocument,
} from '../app/yaml/config-file.ts';
import { OVERRIDE } from '../app/yaml/merge-tags.ts';
import { mergeDocuments } from '../app/yaml/merge.ts';
import { jsonSchemaOf } from '../app/yaml/problems.ts';
import { readRequired, type ForkFiles } from './fork-files.ts';
import { SETTINGS_FILE, layoutOf } from './layout.ts';
import { settingsFields, settingsSchema, type Settings } from './settings.ts';

/** The sections of the policy whose entries take effect in the order written. */
const ORDERED_SECTIONS = ['sidecars', 'rules'];

const section = z.record(z.string(), z.unknown()).nullish();
const clusterFile = z.strictObject({ policy: section, settings: section });
type Section = keyof z.infer<typeof clusterFile>;

/** Argo CD's name for the cluster that it runs in, which is another for each Argo CD. */
export const IN_CLUSTER = 'in-cluster';

type ArgocdSettings = Pick<Settings, 'argocdNamespace' | 'destination'>;

export interface ClusterPolicy {
  readonly policy: Policy;
  /** What the pods read: policy.yaml as written or, for a named cluster, the merged policy. */
  readonly policyText: string;
  /** The file and line that a value of the policy came from, as in `clusters/prod.yaml:12`. */
  readonly placeOf: (path: FieldPath) => string;
}

/** `base` stands in for policy.yaml. Of the settings it reads only the namespace, so the rest need not be valid. */
export function readClusterPolicy(
  files: ForkFiles,
  cluster: string,
  base = { file: POLICY_FILE, text: readRequired(files, POLICY_FILE) },
): ClusterPolicy {
  const overlay = overlayOf(files, cluster, 'policy');
  const document = overlay && readDocument(base.text, base.file);
  // parsePolicy refuses an empty base, whatever the cluster adds.
  const { policyText, placeOf } =
    overlay && document && !document.isEmpty
      ? mergePolicy(document, overlay)
      : { policyText: base.text, placeOf: placesIn(base.text, base.file) };
  return {
    policy: {
      ...parsePolicy(policyText, base.file, readClusterNamespace(files, cluster)),
      argocdNamespace: localArgocdNamespace(readArgocdSettings(files, cluster)),
    },
    policyText,
    placeOf,
  };
}

/** `placeOf` for a single file. */
export function placesIn(text: string, file: string): ClusterPolicy['placeOf'] {
  return (path) => `${file}:${readDocument(text, file).locate(path).line}`;
}

export function readClusterNamespace(files: ForkFiles, cluster: string): string {
  const schema = z.object({ namespace: namespaceName.default(NAME) });
  return checkDocument(schema, settingsDocument(files, cluster)).namespace;
}

/** Nothing, if a hub's Argo CD manages the cluster from outside. */
export function localArgocdNamespace({ argocdNamespace, destination }: ArgocdSettings): string | undefined {
  return destination === undefined || destination === IN_CLUSTER ? argocdNamespace : undefined;
}

function readArgocdSettings(files: ForkFiles, cluster: string): ArgocdSettings {
  const schema = settingsFields.pick({ argocdNamespace: true, destination: true }).strip();
  const settings = checkDocument(schema, settingsDocument(files, cluster));
  const own = overlayOf(files, cluster, 'settings')?.value;
  return isFields(own) && !('destination' in own) ? { ...settings, destination: undefined } : settings;
}

export function readClusterSettings(files: ForkFiles, cluster: string): Settings {
  const settings = checkDocument(settingsSchema, settingsDocument(files, cluster));
  const own = overlayOf(files, cluster, 'settings')?.value;
  if (!isFields(own)) return settings;
  // Two clusters must share neither a destination nor the folder of their keys.
  return {
    ...settings,
    destination: 'destination' in own ? settings.destination : undefined,
    vaultPath: 'vaultPath' in own ? settings.vaultPath : `${settings.vaultPath}/${cluster}`,
  };
}

/** Whether the cluster's own file has the key. The default cluster's own file is the base. */
export function setsOwnSetting(files: ForkFiles, cluster: string, key: keyof Settings): boolean {
  const { value } = overlayOf(files, cluster, 'settings') ?? settingsDocument(files, cluster);
  return isFields(value) && key in value;
}

/** Merged, and not yet checked. */
export function settingsDocument(files: ForkFiles, cluster: string): ConfigDocument {
  const base = readDocument(readRequired(files, SETTINGS_FILE), SETTINGS_FILE);
  const overlay = overlayOf(files, cluster, 'settings');
  return overlay ? mergeDocuments(base, overlay) : base;
}

/** The default cluster has none. */
function overlayOf(files: ForkFiles, cluster: string, key: Section): ConfigDocument | undefined {
  const { isDefault, settingsFile } = layoutOf(cluster);
  if (isDefault) return undefined;
  const document = readDocument(readRequired(files, settingsFile), settingsFile, { mergeTags: true });
  if (document.isEmpty) {
    throw new InputError(
      `${settingsFile}:1: is empty, as a failed copy leaves it. If nothing differs from the base, write {}.`,
    );
  }
  const value = checkDocument(clusterFile, document)[key] ?? {};
  return { value, isEmpty: false, locate: (path) => document.locate([key, ...path]) };
}

/** The text has no comments and its keys are sorted, so the pods roll only when a value that applies to them changes. */
function mergePolicy(base: ConfigDocument, overlay: ConfigDocument): Omit<ClusterPolicy, 'policy'> {
  const merged = mergeDocuments(withDefaultLists(base, overlay), overlay);
  refuseMisspeltRules(base, overlay);
  checkDocument(policySchema, merged);
  return {
    policyText: dump(sortKeys(merged.value), { lineWidth: -1, noRefs: true }),
    placeOf(path) {
      const { file, line } = merged.locate(path);
      return `${file}:${line}`;
    },
  };
}

/** `rules: { owner-lable: { mode: warn } }` is meant to change the base's rule, and not to start a new one. */
function refuseMisspeltRules(base: ConfigDocument, overlay: ConfigDocument): void {
  const rulesOf = ({ value }: ConfigDocument): Fields =>
    isFields(value) && isFields(value.rules) ? value.rules : {};
  const known = Object.keys(rulesOf(base));
  for (const [name, rule] of Object.entries(rulesOf(overlay))) {
    const isPartial = isFields(rule) && !['require', OVERRIDE].some((key) => key in rule);
    const nearest = isPartial && !known.includes(name) && nearestName(name, known);
    if (!nearest) continue;
    const message = `is not a rule of the base. Did you mean ${quote(nearest)}?`;
    throw new InputError(describeProblem(overlay, { path: ['rules', name], message }));
  }
}

/** A cluster that adds to `exemptNamespaces` keeps kube-system, even where the base only has it by default. */
function withDefaultLists(base: ConfigDocument, { value: added }: ConfigDocument): ConfigDocument {
  const { value } = base;
  if (!isFields(value) || !isFields(added)) return base;
  const defaults = Object.keys(added)
    .filter((key) => Array.isArray(added[key]) && !(key in value))
    .map(
      (key) =>
        [
          key,
          (jsonSchemaOf(policySchema).properties?.[key] as { default?: unknown })?.default ?? [],
        ] as const,
    );
  return { ...base, value: { ...Object.fromEntries(defaults), ...value } };
}

function sortKeys(value: unknown, path = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => sortKeys(item, `${path}[]`));
  if (!isFields(value)) return value;
  const keys = ORDERED_SECTIONS.includes(path) ? Object.keys(value) : Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, sortKeys(value[key], path ? `${path}.${key}` : key)]));
}
