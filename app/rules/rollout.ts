/**
 * Keeps a policy rollout safe. The webhook configurations and the replicas do not change at the same moment, so a Pod
 * can be matched by one revision of the policy and reviewed by another. The webhook's path holds the configuration's
 * revision. If that is not ours, the other phase may never be called, so each phase also refuses what the other would
 * have caught.
 */
import { POD } from '../kubernetes/workloads.ts';
import { INJECTED_ANNOTATION } from '../policy/sidecars.ts';
import { isDenied, review, type RuledFinding, type Verdict } from './engine.ts';
import { namespaceOf } from './namespace.ts';
import { annotationOf, listAt } from './objects.ts';
import { imageModes, imagesIn, isChangeablePod } from './pods.ts';
import type { Route } from './routes.ts';
import type { AdmissionRequest, Context } from './rule.ts';

const VALIDATE: Route = { phase: 'validate', subject: 'workloads', stage: 'main' };
const MUTATE: Route = { phase: 'mutate', subject: 'workloads' };

const CHANGE_MISSED = {
  rule: 'rollout',
  code: 'policy-changing',
  mode: 'enforce',
  message: 'the admission policy is being changed, and this Pod has missed a change that it needs',
  remedy: 'Try again in a minute.',
} as const;

/** Answers one call from the API server. */
export async function reviewCall(
  route: Route,
  request: AdmissionRequest,
  context: Context,
): Promise<Verdict> {
  const verdict = await review(route, request, context);
  const isOtherRevision = route.revision !== undefined && route.revision !== context.policy.revision;
  const mayRenameImages = verdict.object !== undefined && route.stage !== 'once';
  if (!(isOtherRevision || mayRenameImages) || route.subject !== 'workloads' || route.stage === 'record')
    return verdict;
  if (isDenied(verdict) || !isChangeablePod(request)) return verdict;

  const result = { ...request, object: verdict.object ?? request.object };
  if (route.phase === 'validate') verdict.findings.push(...(await missedChanges(request, context)));
  else if (isOtherRevision) verdict.findings.push(...(await denialsAfterMutation(result, context)));
  else verdict.findings.push(...(await denialsOfRenamedImages(request.object, result, context)));
  return verdict;
}

/**
 * A registry mirror may have renamed an image, and an older validating configuration could admit the new name without
 * calling us. So renamed images are validated at once.
 */
async function denialsOfRenamedImages(
  written: unknown,
  request: AdmissionRequest,
  context: Context,
): Promise<RuledFinding[]> {
  const renamed = new Set(imagesIn(request.object, POD).map(({ image }) => image));
  for (const { image } of imagesIn(written, POD)) renamed.delete(image);
  if (renamed.size === 0) return [];
  return (await denialsOf(request, context)).filter(({ image }) => image !== undefined && renamed.has(image));
}

/**
 * What validation would deny after all our mutations. An image placeholder such as `auto` is not denied, because a
 * later webhook may still replace it.
 */
async function denialsAfterMutation(request: AdmissionRequest, context: Context): Promise<RuledFinding[]> {
  const { object = request.object } = await review({ ...MUTATE, stage: 'main' }, request, context);
  return (await denialsOf({ ...request, object }, context)).filter(
    ({ code }) => code !== 'placeholder-image',
  );
}

async function denialsOf(request: AdmissionRequest, context: Context): Promise<RuledFinding[]> {
  return (await review(VALIDATE, request, context)).findings.filter(({ mode }) => mode === 'enforce');
}

/**
 * Denies a Pod that our mutations would still change, since a configuration of another revision may have skipped them.
 * With matching revisions this must not run: it would always refuse a Pod to which a later webhook adds a container.
 */
async function missedChanges(request: AdmissionRequest, context: Context): Promise<RuledFinding[]> {
  const namespace = await namespaceOf(request.namespace, context, []);
  if (imageModes(context.policy).atWorstIn(namespace) !== 'enforce') return [];
  const mutated = await review(MUTATE, request, context);
  if (isDenied(mutated)) return mutated.findings;
  const mutatedFields = (pod: unknown): string =>
    JSON.stringify([
      imagesIn(pod, POD)
        .map(({ name, image }) => `${name} ${image}`)
        .sort(),
      listAt(pod, ['spec', 'imagePullSecrets']),
      annotationOf(pod, INJECTED_ANNOTATION),
    ]);
  return mutated.object && mutatedFields(mutated.object) !== mutatedFields(request.object)
    ? [CHANGE_MISSED]
    : [];
}
