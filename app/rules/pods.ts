/** Finds the pod in a workload and the images in a pod, so that no rule can forget a kind or a field. */
import { STATIC_POD_ANNOTATION } from '../kubernetes/names.ts';
import { CONTAINER_LISTS, POD, workloadKind, type WorkloadKind } from '../kubernetes/workloads.ts';
import { quote } from '../messages/errors.ts';
import type { FieldPath } from '../messages/field-path.ts';
import { ENFORCED, type Modes } from '../policy/modes.ts';
import type { Requirement } from '../policy/pod-schema.ts';
import type { Policy } from '../policy/policy.ts';
import { TooLarge, Unreadable, annotationOf, fieldsAt, listAt, textAt } from './objects.ts';
import type { AdmissionRequest } from './rule.ts';

export interface ImageUse {
  /** As the object has it. Empty if the field is absent. */
  readonly image: string;
  /** What its author wrote, if a registry mirror has changed that. Only messages use it. */
  readonly original?: string;
  readonly field: FieldPath;
  readonly holder: string;
  readonly name: string;
}

/** Ten times the largest real pods. Mutation comes before the API server's own checks, so any number can arrive. */
const MAX_IMAGES = 1000;

const HOLDERS = {
  containers: 'container',
  initContainers: 'init container',
  ephemeralContainers: 'ephemeral container',
} as const;

/** The kind of workload that the request creates or updates, if it does. */
export function workloadIn({ operation, kind }: AdmissionRequest): WorkloadKind | undefined {
  return operation === 'CREATE' || operation === 'UPDATE' ? workloadKind(kind) : undefined;
}

/** Whether the request is for a Pod that rules may change. A static pod's API object is never changed. */
export function isChangeablePod(request: AdmissionRequest): boolean {
  return workloadIn(request) === POD && !isStaticPod(request);
}

/**
 * Whether a kubelet is registering a static pod, as what Kubernetes calls a mirror pod. It runs either way, so a denial
 * would only hide it.
 */
export function isStaticPod(request: AdmissionRequest): boolean {
  const { username, groups } = request.userInfo;
  return (
    username.startsWith('system:node:') &&
    groups.includes('system:nodes') &&
    workloadIn(request) === POD &&
    annotationOf(request.object, STATIC_POD_ANNOTATION) !== undefined
  );
}

/** The modes of every rule that `images` configures. */
export function imageModes({ images }: Policy): Modes {
  return images?.modes ?? ENFORCED;
}

/** Whether the labels of a Pod, or of a workload's template, satisfy all of the requirements. */
export function hasLabels(
  object: unknown,
  { specPath }: WorkloadKind,
  requirements: readonly Requirement[],
): boolean {
  return requirements.every(({ key, operator, values }) => {
    const value = textAt(object, [...specPath.slice(0, -1), 'metadata', 'labels', key]);
    const found = value !== undefined && (values.length === 0 || values.includes(value));
    return found === (operator === 'In' || operator === 'Exists');
  });
}

export function imagesIn(object: unknown, { specPath }: WorkloadKind): ImageUse[] {
  if (!fieldsAt(object, specPath)) throw new Unreadable(specPath, 'an object');
  const uses: ImageUse[] = [];
  const add = (holder: string, name: unknown, field: FieldPath, image?: unknown): void => {
    uses.push({
      image: typeof image === 'string' ? image : (textAt(object, field) ?? ''),
      field,
      holder,
      name: typeof name === 'string' ? name : '',
    });
  };
  for (const list of CONTAINER_LISTS) {
    const path = [...specPath, list];
    listAt(object, path).forEach(({ name, image }, index) =>
      add(HOLDERS[list], name, [...path, index, 'image'], image),
    );
  }
  listAt(object, [...specPath, 'volumes']).forEach(({ name, image }, index) => {
    if (image != null) add('image volume', name, [...specPath, 'volumes', index, 'image', 'reference']);
  });
  return uses;
}

/**
 * The images that the request brings. What the old object had is never judged again. In a Pod that goes for the same
 * container only: another one would start the image anew, perhaps for a user without the exception that admitted it.
 * Throws `TooLarge`.
 */
export function newImagesIn(request: AdmissionRequest, kind: WorkloadKind): ImageUse[] {
  const old =
    request.operation === 'UPDATE' && request.oldObject != null ? imagesIn(request.oldObject, kind) : [];
  // A volume may have the name of a container.
  const keyOf = ({ holder, name, image }: ImageUse): string =>
    kind === POD ? JSON.stringify([holder === 'image volume', name, image]) : image;
  const known = new Set(old.map(keyOf));
  const uses = imagesIn(request.object, kind).filter((use) => known.size === 0 || !known.has(keyOf(use)));
  if (uses.length <= MAX_IMAGES) return uses;
  throw new TooLarge(
    kind.specPath,
    `the pod brings ${uses.length} containers and image volumes, and the limit is ${MAX_IMAGES}`,
  );
}

/** Gives the image that a Pod's container or volume had before this update. */
export function imageBefore({ oldObject }: AdmissionRequest): (use: ImageUse) => string | undefined {
  const keyOf = ({ holder, name }: ImageUse): string => `${holder}/${name}`;
  const old = new Map(
    (oldObject == null ? [] : imagesIn(oldObject, POD)).map((use) => [keyOf(use), use.image]),
  );
  return (use) => old.get(keyOf(use));
}

/** As in `container "web": image "nginx" (docker.io/library/nginx)`. */
export function describeUse(
  { holder, name, image, original = image }: ImageUse,
  resolved: string = image,
): string {
  const field = holder === 'image volume' ? 'image.reference' : 'image';
  return `${holder} ${quote(name, 63)}: ${field} ${quote(original)}${resolved === original ? '' : ` (${resolved})`}`;
}
