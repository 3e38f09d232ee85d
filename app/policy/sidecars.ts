/** The `sidecars` section: templates by name, in the order in which they apply. */
import * as z from 'zod';
import { PREFIX } from '../kubernetes/names.ts';
import { quote } from '../messages/errors.ts';
import type { FieldPath } from '../messages/field-path.ts';
import { judgeSource, objectionTo, type Objection } from './allowlist.ts';
import { flag } from './fields.ts';
import { resolveImage, type ImagePolicy } from './images.ts';
import { namespaceSet, type Namespace, type NamespaceSelector, type NamespaceSet } from './namespaces.ts';
import { container, labelSelector, mount, variable, volume, type Requirement } from './pod-schema.ts';
import { isPinned, mirrored } from './trust.ts';

/** Opts a pod out of every template that is not required. With `-NAME`, it asks for one or opts out of it. */
export const INJECT_LABEL = `${PREFIX}inject`;
/** The templates that a pod was given, joined by commas. */
export const INJECTED_ANNOTATION = `${PREFIX}sidecars`;

/** Its label must fit in 63 characters. */
const templateName = z
  .string()
  .regex(
    /^[a-z]([-a-z0-9]{0,54}[a-z0-9])?$/,
    'must be up to 56 lower-case letters, digits and "-", starting with a letter.',
  );

const template = z.strictObject({
  namespaces: namespaceSet.optional().describe('Inject in these namespaces.'),
  selector: labelSelector.optional().describe('Inject into pods with these labels. {} is every pod.'),
  required: flag
    .default(false)
    .describe('Pods cannot opt out, and a pod that clashes with the template is denied.'),
  native: flag.default(true).describe('Run as restartable init containers, so that Jobs finish.'),
  os: z
    .enum(['linux', 'windows', 'any'])
    .optional()
    .describe('The pods that it can run in. By default linux, or any if it has no containers.'),
  whenDown: z
    .enum(['refuse', 'skip'])
    .default('refuse')
    .describe('While the webhook is down, refuse a pod or admit it without this template.'),
  containers: z.array(container).default([]).describe('The containers to add, written as in a Pod.'),
  volumes: z.array(volume).default([]).describe('The volumes to add, written as in a Pod.'),
  mountInInitContainers: flag
    .default(false)
    .describe("Add volumeMounts to the application's init containers too."),
  volumeMounts: z.array(mount).default([]).describe("Added to the application's containers."),
  env: z.array(variable).default([]).describe("Added to the application's containers."),
});

type Template = z.infer<typeof template>;

export interface Sidecar extends Template {
  readonly name: string;
  /** The pod label that asks for it or opts out of it. */
  readonly label: string;
  readonly os: NonNullable<Template['os']>;
  /** Where its containers go. */
  readonly list: 'initContainers' | 'containers';
  /** The variables that go before the application's own, so that those can refer to them as `$(NAME)`. */
  readonly leadingEnv: Template['env'];
}

/** Required templates come first, so that no optional one starts before them or takes one of their names. */
export const sidecarsSection = z
  .record(templateName, template)
  .transform((templates) =>
    Object.entries(templates)
      .map(([name, fields]) => sidecarOf(name, fields))
      .sort((one, other) => Number(other.required) - Number(one.required)),
  )
  .prefault({});

function sidecarOf(name: string, fields: Template): Sidecar {
  const { native, containers, os = containers.length > 0 ? 'linux' : 'any' } = fields;
  // A variable that refers to one of the application's must follow it.
  const leadingEnv: Template['env'] = [];
  for (const variable of fields.env) {
    const references = [...(variable.value ?? '').matchAll(/\$\(([^)]+)\)/g)];
    if (references.every(([, used]) => leadingEnv.some((one) => one.name === used)))
      leadingEnv.push(variable);
  }
  return {
    ...fields,
    name,
    label: `${INJECT_LABEL}-${name}`,
    os,
    list: native ? 'initContainers' : 'containers',
    containers: native ? containers.map((one) => ({ ...one, restartPolicy: 'Always' })) : containers,
    leadingEnv,
  };
}

function isOnRequest({ namespaces, selector }: Sidecar): boolean {
  return !namespaces && !selector;
}

/** What a pod's labels must satisfy for the template to choose it. */
export function requirementsOf(sidecar: Sidecar): readonly Requirement[] {
  return isOnRequest(sidecar)
    ? [{ key: sidecar.label, operator: 'Exists', values: [] }]
    : (sidecar.selector ?? []);
}

/** The names of the volumes that a template mounts, in its own containers or in the application's. */
export function mountedVolumesOf(sidecar: Sidecar): string[] {
  const mounts = [sidecar, ...sidecar.containers].flatMap(({ volumeMounts = [] }) => volumeMounts);
  return [...new Set(mounts.map(({ name }) => name))];
}

export interface TemplateImage {
  /** Its place in the template. */
  readonly path: FieldPath;
  readonly image: string;
  readonly isNeverPulled: boolean;
}

/** The images of a template's containers and image volumes. */
export function imagesOf({ containers, volumes }: Sidecar): TemplateImage[] {
  return [
    ...containers.map(({ image, imagePullPolicy }, index) => ({
      path: ['containers', index, 'image'],
      image,
      isNeverPulled: imagePullPolicy === 'Never',
    })),
    ...volumes.flatMap(({ image }, index) =>
      image
        ? {
            path: ['volumes', index, 'image'],
            image: image.reference,
            isNeverPulled: image.pullPolicy === 'Never',
          }
        : [],
    ),
  ];
}

/** The sections that a template is checked against. */
interface Sections {
  readonly sidecars: readonly Sidecar[];
  readonly images?: ImagePolicy;
  readonly exempt: NamespaceSet;
}

type Problem = readonly [path: FieldPath, message: string];

export function checkSidecars(policy: Sections, context: z.RefinementCtx): void {
  for (const sidecar of policy.sidecars) {
    for (const [path, message] of [...contradictions(sidecar, policy), ...refusedImages(sidecar, policy)]) {
      context.addIssue({ code: 'custom', path: ['sidecars', sidecar.name, ...path], message });
    }
  }
}

function* contradictions(sidecar: Sidecar, { exempt }: Sections): Generator<Problem> {
  const { containers, volumes, volumeMounts, env } = sidecar;
  const keys = {
    containers: containers.map(({ name }) => name),
    volumes: volumes.map(({ name }) => name),
    volumeMounts: volumeMounts.map(({ mountPath }) => mountPath),
    env: env.map(({ name }) => name),
  };
  if (Object.values(keys).flat().length === 0) yield [[], 'adds nothing. Give it `containers`.'];
  for (const [list, all] of Object.entries(keys)) {
    const index = all.findIndex((key, at) => all.indexOf(key) < at);
    if (index >= 0) yield [[list, index], `repeats ${quote(all[index]!)}.`];
  }
  if (sidecar.required && isOnRequest(sidecar)) {
    yield [['required'], 'needs `namespaces` or a `selector`. For every pod, write `selector: {}`.'];
  }
  if (sidecar.required && sidecar.whenDown === 'skip') {
    yield [['whenDown'], 'cannot be skip for a required template, which no pod may go without.'];
  }
  for (const [index, selector] of sidecar.namespaces?.selectors.entries() ?? []) {
    if (exempt.covers(selector)) {
      yield [['namespaces', index], 'is in exemptNamespaces, where no pod is changed.'];
    }
  }
  for (const [index, { restartPolicy }] of containers.entries()) {
    if (restartPolicy && !sidecar.native) {
      yield [['containers', index, 'restartPolicy'], 'is for native sidecars, and `native` is false.'];
    }
  }
}

function* refusedImages(sidecar: Sidecar, policy: Sections): Generator<Problem> {
  for (const use of imagesOf(sidecar)) {
    const refusal = refusalOf(use, sidecar, policy);
    if (refusal) yield [use.path, `${quote(use.image)} ${refusal}`];
  }
}

/** It reads no clock, since a policy that stopped loading one day would keep the webhook from restarting. */
function refusalOf(
  { image: text, isNeverPulled }: TemplateImage,
  sidecar: Sidecar,
  { images, exempt }: Sections,
): string | undefined {
  const written = resolveImage(images, text);
  if ('malformed' in written) return `is not a valid image name: ${written.malformed}.`;
  if (!images) return undefined;
  if (images.placeholders.includes(text)) return 'is a placeholder, which no Pod may have.';

  const lasting = { ...images, exceptions: images.exceptions.filter(({ until }) => until === undefined) };
  // With a selector, `leaveAsWritten` may cover none of the template's pods.
  const left = images.leaveAsWritten?.selector?.length ? undefined : images.leaveAsWritten?.namespaces;
  const everywhere = [
    undefined,
    ...images.namespaces.all.map(({ selector }) => selector),
    ...(left?.selectors ?? []),
  ];
  for (const selector of sidecar.namespaces?.selectors ?? everywhere) {
    const namespace = exampleOf(selector);
    if (images.modes.in(namespace) !== 'enforce' || (selector && exempt.covers(selector))) continue;
    // It asks a copy, because a missing label of `leaveAsWritten` must not excuse the image.
    const stays = isNeverPulled || left?.has(exampleOf(selector));
    const image = stays ? written : mirrored(written, images);
    const circumstances = { namespace, now: 0, gainsDigest: !stays && isPinned(image, images, namespace) };
    const objectionUnder = (policy: ImagePolicy): Objection | undefined =>
      (stays ? undefined : judgeSource(written, policy, circumstances).objection) ??
      objectionTo(image, policy, circumstances);
    const objection = objectionUnder(lasting);
    // The template's namespaces may well have further labels, under which the image is allowed.
    if (!objection || (sidecar.namespaces && namespace.lackedLabel)) continue;
    const note = stays && mirrored(written, images) !== written ? ' when it is left as written' : '';
    const denial = `${objection.why}${note}, so its pods would be denied${selector ? ` in ${selector.text}` : ''}`;
    return objectionUnder(images)
      ? `${denial}.`
      : `${denial} once its exception ends. A sidecar needs one with no \`until\`.`;
  }
  return undefined;
}

/** A namespace that the selector chooses and that nothing else is known about. It notes if another label is asked for. */
function exampleOf(selector: NamespaceSelector | undefined): Namespace & { lackedLabel: boolean } {
  return {
    name: selector && selector.by !== 'label' ? selector.text : '',
    lackedLabel: false,
    label(key) {
      const value = selector?.by === 'label' && selector.key === key ? (selector.value ?? '*') : undefined;
      this.lackedLabel ||= value === undefined || value === '*';
      return value;
    },
  };
}
