import { NO_CHANGES, compileChanges, type CompiledChanges } from '../app/rules/mutating-policies.ts';
import { webhooksFor, type Webhook } from '../app/rules/webhooks.ts';
import type { Installation } from './installation.ts';

export interface Gate {
  /** The changes that a cluster's API server makes itself. */
  readonly changes: CompiledChanges;
  /** The webhooks that it calls for all else. */
  readonly webhooks: readonly Webhook[];
}

export function gateOf({ policy, settings }: Installation): Gate {
  const changes = settings.mutatingPolicies === 'off' ? NO_CHANGES : compileChanges(policy);
  return { changes, webhooks: webhooksFor(policy, changes.rules) };
}
