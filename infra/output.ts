/** Writes each cluster's part of infra/manifests/ and argocd/. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { App } from 'cdk8s';
import { POLICY_FILE } from '../app/kubernetes/names.ts';
import { InputError } from '../app/messages/errors.ts';
import { argocdFiles } from './argocd/files.ts';
import { addCharts, objectsIn } from './charts.ts';
import { gateOf } from './gate.ts';
import { GENERATED_MARK } from './generated.ts';
import type { Installation } from './installation.ts';
import { CLUSTER_LABEL } from './metadata.ts';
import { WEBHOOK_TABLE, webhookTable } from './webhook-table.ts';

/** Returns the lines to print. A note that holds for several clusters is printed once. */
export function writeOutput(root: string, installations: readonly Installation[]): string[] {
  // The named clusters' Secrets are in folders inside the default cluster's sealed/.
  const needsFlatPlugin =
    installations.length > 1 &&
    installations.some(
      ({ layout, settings }) => layout.isDefault && settings.secretSource !== 'sealed-secrets',
    );
  const clustersByNote = new Map<string, string[]>();
  for (const installation of installations) {
    const { cluster, isDefault, settingsFile } = installation.layout;
    try {
      for (const note of writeCluster(root, installation, needsFlatPlugin)) {
        clustersByNote.set(note, [...(clustersByNote.get(note) ?? []), cluster]);
      }
    } catch (error) {
      if (isDefault || !(error instanceof InputError)) throw error;
      throw new InputError(`With ${settingsFile} merged over the base:\n${error.message}`, { cause: error });
    }
  }
  return [...clustersByNote].map(([note, clusters]) =>
    clusters.length === installations.length ? `Note: ${note}` : `Note (${clusters.join(', ')}): ${note}`,
  );
}

/** Returns the cluster's notes. */
function writeCluster(root: string, installation: Installation, needsFlatPlugin: boolean): string[] {
  const { layout, policyText } = installation;
  const write = (path: string, text: string): void => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  };
  const app = new App({ outdir: join(root, layout.manifests) });
  const gate = gateOf(installation);
  const notes = addCharts(app, installation, gate);
  if (!layout.isDefault) {
    const namespace = objectsIn(app).find(({ kind }) => kind === 'Namespace')!;
    namespace.metadata.addLabel(CLUSTER_LABEL, layout.cluster);
    // In a folder of its own, because Argo CD applies every YAML file beside the manifests.
    const header = `${GENERATED_MARK} from ${POLICY_FILE} and ${layout.settingsFile}.\n`;
    write(`${layout.manifests}/merged/${POLICY_FILE}`, header + policyText);
  }
  app.synth();
  write(`${layout.manifests}/${WEBHOOK_TABLE}`, webhookTable(gate));
  for (const [name, text] of Object.entries(argocdFiles(installation, app, needsFlatPlugin))) {
    write(`${layout.argocd}/${name}`, text);
  }
  return notes;
}
