/**
 * The program that `cdk8s synth` runs. It is deterministic and offline, and makes no keys.
 * Its argument is the folder to read and write, by default the current one.
 */
import { cpSync, mkdtempSync, readdirSync, rmSync, rmdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { NAME } from '../app/kubernetes/names.ts';
import { InputError } from '../app/messages/errors.ts';
import { checkFields } from '../app/policy/expressions.ts';
import { filesOnDisk } from './fork-files.ts';
import { generatedFiles } from './generated.ts';
import { readInstallations } from './installation.ts';
import { ARGOCD, MANIFESTS } from './layout.ts';
import { writeOutput } from './output.ts';

const root = process.argv[2] ?? '.';
// The checkout changes only once every cluster has been synthesized.
const staging = mkdtempSync(join(tmpdir(), `${NAME}-`));
try {
  const installations = readInstallations(filesOnDisk(root));
  for (const installation of installations) await checkFields(installation);
  for (const note of writeOutput(staging, installations)) console.error(note);
  for (const path of generatedFiles(root)) remove(path);
  for (const folder of [MANIFESTS, ARGOCD])
    cpSync(join(staging, folder), join(root, folder), { recursive: true });
  // cdk8s empties its own output folder before it runs us. So it gets only a copy, and a bad policy deletes nothing.
  if (process.env.CDK8S_OUTDIR) {
    cpSync(join(staging, MANIFESTS), process.env.CDK8S_OUTDIR, { recursive: true });
    console.error(`Wrote ${MANIFESTS}/ and ${ARGOCD}/: commit them. cdk8s lists its own copy below.`);
  }
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
} finally {
  rmSync(staging, { recursive: true, force: true });
}

/** Removes a file, and the folders that this leaves empty. */
function remove(path: string): void {
  rmSync(join(root, path));
  for (let folder = dirname(path); readdirSync(join(root, folder)).length === 0; folder = dirname(folder)) {
    rmdirSync(join(root, folder));
  }
}
