/** The `images` section, and what it says about one image. Rules, the gate and the loader all ask here. */
import * as z from 'zod';
import { DOCKER_HUB, parseImage, type Image, type Malformed } from '../images/reference.ts';
import { exceptionsField } from './exceptions.ts';
import { patternSet, patternWithVersion, registryHost, setOf } from './fields.ts';
import { NamespaceEntries, namespacesField, tagRule } from './image-namespaces.ts';
import { mirrorsField, type DeniedSource } from './mirrors.ts';
import { Modes, mode } from './modes.ts';
import { namespaceSet } from './namespaces.ts';
import { labelSelector } from './pod-schema.ts';
import { registryFields } from './registries.ts';
import { signaturesField } from './signatures.ts';

const leaveAsWritten = z
  .strictObject({
    namespaces: namespaceSet.optional().describe('Pods in these namespaces.'),
    selector: labelSelector
      .optional()
      .describe('Pods with these labels. With both keys, a Pod must match both.'),
  })
  .refine(({ namespaces, selector }) => namespaces ?? selector, 'needs `namespaces`, a `selector`, or both.');

const fields = z.strictObject({
  mode: mode
    .default('enforce')
    .describe('Whether a violation is denied, shown as a warning, or only noted in the audit log.'),
  allow: setOf(patternWithVersion)
    .prefault([])
    .describe('Patterns for the registries, accounts or repositories whose images may run.'),
  deny: setOf(patternWithVersion)
    .prefault([])
    .describe('Patterns whose images may not run, even if allow covers them.'),
  shortNames: registryHost
    .refine((host) => /^(deny|localhost)$|[.:]/.test(host), 'must be docker.io, another registry, or deny.')
    .default(DOCKER_HUB)
    .describe('The registry that a short name such as `nginx` comes from, or `deny` to refuse short names.'),
  tags: tagRule
    .default('any')
    .describe('`not-latest` requires a version or a digest, and `digest` requires a digest.'),
  placeholders: z
    .array(z.string())
    .default([])
    .describe('Exact strings, such as auto, that are accepted as an image in a template and never in a Pod.'),
  namespaces: namespacesField.describe(
    'Further rules for the namespaces that a name, a glob or a label chooses.',
  ),
  exceptions: exceptionsField,
  mirrors: mirrorsField
    .prefault({})
    .describe(
      'Maps a pattern to the registry, with an optional path, that Pods pull its images from instead.',
    ),
  pinDigests: patternSet.prefault([]).describe('Patterns whose tags become tag@digest on each Pod.'),
  leaveAsWritten: leaveAsWritten.optional().describe('Pods whose images no mirror and no pin may change.'),
  signatures: signaturesField,
  ...registryFields,
});

export interface ImagePolicy extends Omit<z.infer<typeof fields>, 'namespaces'> {
  readonly namespaces: NamespaceEntries;
  readonly modes: Modes;
  readonly deniedSources: readonly DeniedSource[];
}

// Checks across fields are transforms, because zod runs those only once every field has been read.
export const imagesSection = fields.transform((images, context): ImagePolicy => {
  const lists = [images.allow, ...images.namespaces.map(({ allow }) => allow)];
  if (lists.every(({ patterns }) => patterns.length === 0)) {
    context.addIssue({
      code: 'custom',
      message:
        'allows nothing, so no pod could run. Add `allow: [docker.io/library]`, or remove the section.',
    });
  }
  const deniedSources = images.mirrors.deniedSources([images, ...images.namespaces]);
  extendToMirroredNames(images);
  const overrides = images.namespaces.flatMap(({ selector, mode }) => (mode ? [{ selector, mode }] : []));
  return {
    ...images,
    namespaces: new NamespaceEntries(images.namespaces),
    modes: new Modes(images.mode, overrides),
    deniedSources,
  };
});

/**
 * Adds to each pattern the names that registry mirrors give its images, so that a rewrite cannot bypass it. With
 * `docker.io: m.example/hub`, denying `docker.io/acme` also denies `m.example/hub/acme`. Denying all of `docker.io`
 * means "only through the mirror", so that pattern is not extended. The same holds for exceptions.
 */
function extendToMirroredNames(images: z.infer<typeof fields>): void {
  const { mirrors } = images;
  if (mirrors.moves.length === 0) return;
  for (const rules of [images, ...images.namespaces]) rules.deny = mirrors.namesWithin(rules.deny.patterns);
  images.pinDigests = mirrors.namesOf(images.pinDigests.patterns);
  for (const exception of images.exceptions) exception.image = mirrors.namesWithin(exception.image.patterns);
  for (const rule of images.signatures) rule.images = mirrors.namesOf(rule.images.patterns);
}

/** Reads an image as this policy's nodes would. It also serves policies with no `images` section. */
export function resolveImage(images: ImagePolicy | undefined, text: string): Image | Malformed {
  return parseImage(text, shortHostOf(images));
}

/** Whether `tags: digest` holds in any namespace. */
export function mayRequireDigest({ tags, namespaces }: ImagePolicy): boolean {
  return tags === 'digest' || namespaces.tagRules.has('digest');
}

export function shortHostOf(images: ImagePolicy | undefined): string {
  return images && images.shortNames !== 'deny' ? images.shortNames : DOCKER_HUB;
}
