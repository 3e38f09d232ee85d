/** The `images` section, and what it says about one image. Rules, the gate and the loader all ask here. */
import * as z from 'zod';
import { DAY_MS, namespaceName, pattern, patternSet, registryHost } from './fields.ts';
import { DOCKER_HUB, parseImage, type Image, type Malformed } from './image.ts';
import { PatternSet } from './pattern.ts';
import { followMirrors, trustFields } from './trust.ts';

const mode = z.enum(['enforce', 'warn', 'audit']);
export type Mode = z.infer<typeof mode>;

const exception = z.strictObject({
  image: pattern.transform((parsed) => new PatternSet([parsed])).describe('An image pattern.'),
  namespaces: z.array(namespaceName).min(1).optional().describe('Where it holds. By default, everywhere.'),
  until: z.iso.date('must be a date, written as 2027-06-30.').optional().describe('Its last day, UTC.'),
  reason: z.string().optional(),
});
export type Exception = z.infer<typeof exception>;

const namespaceRules = z.strictObject({ mode: mode.optional(), allow: patternSet.prefault([]) });

const fields = z.strictObject({
  mode: mode.default('enforce').describe('Deny, warn the user, or only annotate the audit log.'),
  allow: patternSet.prefault([]).describe('Registries, accounts or repositories that may run.'),
  deny: patternSet.prefault([]).describe('Patterns that may not run. Wins over allow.'),
  shortNames: registryHost
    .refine((host) => /^(deny|localhost)$|[.:]/.test(host), 'must be docker.io, another registry, or deny.')
    .default(DOCKER_HUB)
    .describe('The registry that `nginx` means, or `deny`.'),
  tags: z.enum(['any', 'not-latest', 'digest']).default('any'),
  placeholders: z.array(z.string()).default([]).describe('Accepted in workload templates, never in a Pod.'),
  namespaces: z
    .record(namespaceName, namespaceRules)
    .transform((rules) => new Map(Object.entries(rules)))
    .prefault({})
    .describe('Another mode, or more allowed patterns, for a namespace.'),
  exceptions: z.array(exception).default([]).describe('Images let through in spite of allow, deny and tags.'),
  ...trustFields,
});
export type ImagePolicy = z.infer<typeof fields>;

// Checks across fields are transforms, because zod runs those only once every field has been read.
export const imagesSection = fields.transform((images, context) => {
  const lists = [images.allow, ...[...images.namespaces.values()].map(({ allow }) => allow)];
  if (lists.every(({ patterns }) => patterns.length === 0)) {
    context.addIssue({
      code: 'custom',
      message:
        'allows nothing, so no pod could run. Add `allow: [docker.io/library]`, or remove the section.',
    });
  }
  followMirrors(images);
  return images;
});

export function modeIn(images: ImagePolicy, namespace: string): Mode {
  return images.namespaces.get(namespace)?.mode ?? images.mode;
}

/** Reads an image as this policy's nodes would. It also serves policies with no `images` section. */
export function resolveImage(images: ImagePolicy | undefined, text: string): Image | Malformed {
  return parseImage(text, shortHostOf(images));
}

export function shortHostOf(images: ImagePolicy | undefined): string {
  return images && images.shortNames !== 'deny' ? images.shortNames : DOCKER_HUB;
}

/** The first moment, in epoch milliseconds, at which an exception no longer holds. */
export function expiryOf({ until }: Exception): number {
  return until === undefined ? Infinity : Date.parse(until) + DAY_MS;
}
