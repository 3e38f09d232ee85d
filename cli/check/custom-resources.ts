/**
 * Looks for images in a custom resource, such as a KEDA ScaledJob's `spec.jobTargetRef.template`. The cluster admits
 * the resource and judges only the Pods that an operator makes from it, so what is found here is at most a warning.
 */
import { POD, STARTUP_LISTS } from '../../app/kubernetes/workloads.ts';
import { quote } from '../../app/messages/errors.ts';
import { formatPath, type FieldPath } from '../../app/messages/field-path.ts';
import type { RuledFinding, Verdict } from '../../app/rules/engine.ts';
import { isFields, type Fields } from '../../app/rules/objects.ts';
import type { Context } from '../../app/rules/rule.ts';
import { simulate } from '../../app/rules/simulate.ts';
import type { Manifest } from '../manifests/manifests.ts';

type Found =
  { readonly path: FieldPath; readonly pod: Fields } | { readonly path: FieldPath; readonly image: string };

type PodsVerdict = Pick<Verdict, 'findings' | 'unchecked'>;

/** A CustomResourceDefinition describes such fields, and runs nothing. */
export function isCustomResource({ group }: Manifest): boolean {
  return group.includes('.') && group !== 'apiextensions.k8s.io';
}

export async function checkNestedPods(
  object: Fields,
  namespace: string,
  context: Context,
): Promise<PodsVerdict> {
  const { images, exempt } = context.policy;
  const verdict: PodsVerdict = { findings: [], unchecked: [] };
  if (exempt.hasByName(namespace)) return verdict;

  for (const found of search({ ...object, metadata: undefined, status: undefined }, [], undefined)) {
    if ('image' in found) {
      if (images) verdict.unchecked.push(describeImage(found.image, found.path));
      continue;
    }
    const { findings, unchecked } = await simulate(
      { kind: POD, namespace, name: '', object: found.pod },
      context,
    );
    verdict.unchecked.push(...unchecked);
    for (const finding of findings) addFinding(verdict, finding, found.path);
  }
  return verdict;
}

/** The operator may still complete the pod spec, so what is missing or is not yet a name proves nothing. */
function addFinding({ findings, unchecked }: PodsVerdict, finding: RuledFinding, specPath: FieldPath): void {
  const { code, image, mode, message } = finding;
  const field = finding.field?.[0] === 'spec' ? [...specPath, ...finding.field.slice(1)] : specPath;
  if (code === 'placeholder-image' || image === '') return;
  if (code === 'invalid-image') unchecked.push(describeImage(image!, field));
  else if (code === 'unreadable-object') unchecked.push(`the pod spec at ${formatPath(specPath)}`);
  else {
    findings.push({
      ...finding,
      field,
      mode: mode === 'enforce' ? 'warn' : mode,
      message: `in its Pods, ${message}`,
    });
  }
}

function describeImage(image: string, path: FieldPath): string {
  return `the image ${quote(image)} at ${formatPath(path)} of a custom resource`;
}

/** Finds each pod spec, and each `image` outside one. `metadata` is what stands beside `value`, as in a template. */
function* search(value: unknown, path: FieldPath, metadata: unknown): Generator<Found> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* search(item, [...path, index], undefined);
  }
  if (!isFields(value)) return;

  const isPodSpec = STARTUP_LISTS.some((list) => isContainerList(value[list]));
  if (isPodSpec) {
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: isFields(metadata) ? metadata : {}, spec: value };
    yield { path, pod };
  }
  for (const [key, child] of Object.entries(value)) {
    if (isPodSpec && [...STARTUP_LISTS, 'volumes'].includes(key)) continue;
    const image = key === 'image' ? imageNameIn(child) : undefined;
    if (image) yield { path: [...path, key], image };
    else if (typeof child === 'object') yield* search(child, [...path, key], value.metadata);
  }
}

function isContainerList(value: unknown): boolean {
  return Array.isArray(value) && value.some((item) => isFields(item) && typeof item.image === 'string');
}

/** An `image` is a name or, as in Helm's values, a map with a `repository` or a `name`. */
function imageNameIn(value: unknown): string | undefined {
  const name = isFields(value) ? (value.repository ?? value.name) : value;
  return typeof name === 'string' ? name : undefined;
}
