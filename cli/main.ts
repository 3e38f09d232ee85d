#!/usr/bin/env node
/** The bin. */
import { Command } from 'commander';
import { NAME } from '../app/kubernetes/names.ts';
import pkg from '../package.json' with { type: 'json' };
import { InputError } from '../app/messages/errors.ts';
import { runMain } from './run-main.ts';

interface CommandModule {
  /** Adds the arguments, options and action. */
  readonly define: (command: Command) => void;
}

/** Each loads only when it is called, so that none pays for the libraries of another. */
const COMMANDS: readonly (readonly [name: string, summary: string, load: () => Promise<CommandModule>])[] = [
  ['serve', 'run the webhook (the default)', () => import('./serve.ts')],
  ['function', 'run the webhook over plain HTTP, behind a host that ends TLS', () => import('./function.ts')],
  ['init', 'make this fork deployable to a cluster', () => import('./init.ts')],
  ['rotate', 'change the serving certificate, in one commit', () => import('./rotate.ts')],
  ['seal', 'seal a pull secret or another Secret into sealed/', () => import('./seal.ts')],
  ['trust-root', 'refresh the Sigstore trust roots of keyless signatures', () => import('./trust-root.ts')],
  ['verify', 'check that this commit is consistent and safe to push', () => import('./verify.ts')],
  ['doctor', 'check the live installation, and who can get around it', () => import('./doctor.ts')],
  ['check', "give the webhook's verdict on manifests, offline", () => import('./check.ts')],
  [
    'test',
    'check that the manifests in policy-tests/ get the verdicts they expect',
    () => import('./test.ts'),
  ],
  ['audit', 'give the verdict on what runs in the cluster now', () => import('./audit.ts')],
  ['learn', 'print the tightest allowlist that admits what runs now', () => import('./learn.ts')],
  ['enroll', 'give a person a second factor', () => import('./enroll.ts')],
  ['unlock', 'open a window for your writes with a one-time code', () => import('./unlock.ts')],
  ['lock', 'close that window', () => import('./lock.ts')],
];

const PROGRAM_FLAGS = ['-h', '--help', '-V', '--version'];

await runMain(() => main(process.argv.slice(2)));

async function main(given: string[]): Promise<void> {
  const [first] = given;
  const serves = first === undefined || (first.startsWith('-') && !PROGRAM_FLAGS.includes(first));
  const args = serves ? ['serve', ...given] : given;
  const called = args[0] === 'help' ? args[1] : args[0];

  if (called === 'synth') throw new InputError('To make the manifests, run `npx cdk8s synth`.');

  const program = new Command(NAME).description(pkg.description).version(pkg.version).exitOverride();
  for (const [name, summary, load] of COMMANDS) {
    const command = program.command(name).summary(summary);
    if (name === called) (await load()).define(command);
  }
  await program.parseAsync(called === 'serve' ? args.map(withTwoDashes) : args, { from: 'user' });
}

/** `serve` takes Go's spelling too, as in `-port=443`. */
function withTwoDashes(argument: string): string {
  return argument.replace(/^-(?=[a-zA-Z]{2})/, '--');
}
