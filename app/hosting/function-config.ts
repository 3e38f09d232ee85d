/** function.json: the settings that the build packs into a function. It holds no credential, only hashes. */
import { hash } from 'node:crypto';
import * as z from 'zod';
import { InputError } from '../messages/errors.ts';
import { namespaceName } from '../policy/fields.ts';
import { labelKeysOf } from '../policy/label-keys.ts';
import type { Policy } from '../policy/policy.ts';
import { webhookPolicy } from '../policy/webhook-policy.ts';

export const FUNCTION_CONFIG = 'function.json';

export const functionConfig = z.object({
  /** The text of policy.yaml. */
  policy: z.string(),
  /** The text of each Sigstore trust root that the policy needs, by its path. */
  trustRoots: z.record(z.string(), z.string()).optional(),
  namespace: namespaceName,
  /** The `gateName` of that policy, which each call's URL must hold. */
  gate: z.string(),
  builtAt: z.iso.datetime(),
  tokenHashes: z.array(z.string()),
  pathHash: z.string().optional(),
});
export type FunctionConfig = z.infer<typeof functionConfig>;

export function hashOf(text: string): string {
  return `sha256:${hash('sha256', text)}`;
}

/**
 * A hash of the policy, for each webhook's URL, by which a function notices that the cluster has another policy.
 * Comments, layout and `rules` do not count.
 *
 * `Policy.revision`, further along the URL, cannot replace it: that leaves out the namespace, `exemptNamespaces` and
 * `twoStep`, and is absent from the paths of two-step's reviews.
 */
export function gateName(policyText: string, namespace: string): string {
  const values = webhookPolicy(policyText);
  return `policy-${hashOf(JSON.stringify([namespace, values])).slice(-12)}`;
}

/** Throws for a policy that a function cannot serve, or cannot serve safely to callers known only by a path. */
export function checkForFunction(
  policy: Policy,
  { tokenHashes, kubeconfig }: { readonly tokenHashes: readonly string[]; readonly kubeconfig: boolean },
  placeOf: (path: readonly string[]) => string,
): void {
  const labels = labelKeysOf(policy);
  const refusals = [
    policy.pullSecrets.length > 0 &&
      `${placeOf(['pullSecrets'])}: pullSecrets cannot work in a function: the copies need a process that watches the cluster.`,
    policy.audit &&
      `${placeOf(['audit'])}: audit cannot work in a function, which has no timer. Run \`admission-registry audit\` on a schedule.`,
    // With twoStep, the function has a kubeconfig already.
    labels.length > 0 &&
      !(kubeconfig || policy.twoStep) &&
      `The policy's namespaces are chosen by the label ${labels[0]}, which a function can read only with a kubeconfig. Give it one ` +
        'from `admission-registry function kubeconfig`, and set function.kubeconfig to true.',
    policy.twoStep &&
      tokenHashes.length === 0 &&
      `${placeOf(['twoStep'])}: twoStep needs function.tokenHashes: whoever learns the URL could otherwise lock any user out. See ` +
        "`admission-registry function token --help`. Where the API server's flags are not yours to set, use pods.",
  ].filter((refusal) => typeof refusal === 'string');
  if (refusals.length === 0) return;
  throw new InputError([...refusals, 'To run as pods, remove `function` from the settings.'].join('\n'));
}
