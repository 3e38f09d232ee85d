/** The annotation that records how a Pod's images were written before a registry mirror changed them. */
import { formatImage } from '../images/reference.ts';
import { MAX_ANNOTATIONS_LENGTH, PREFIX } from '../kubernetes/names.ts';
import { POD, type WorkloadKind } from '../kubernetes/workloads.ts';
import { resolveImage, type ImagePolicy } from '../policy/images.ts';
import { mirrored } from '../policy/trust.ts';
import { readJson, stringMap } from '../values/json.ts';
import { annotationOf } from './objects.ts';
import { newImagesIn, type ImageUse } from './pods.ts';
import type { AdmissionRequest } from './rule.ts';

export const ORIGINALS = 'original-images';

/** As `newImagesIn`, with the `original` of each image that was mirrored. */
export function newImagesWithOriginals(
  request: AdmissionRequest,
  kind: WorkloadKind,
  images: ImagePolicy,
): ImageUse[] {
  const uses = newImagesIn(request, kind);
  if (kind !== POD || images.mirrors.moves.length === 0) return uses;
  const originals = originalsIn(request.object);
  return uses.map((use) => {
    const original = originals.get(keyOf(use));
    return original !== undefined && leadsTo(original, use.image, images) ? { ...use, original } : use;
  });
}

/** A volume may have the name of a container. */
export function keyOf({ holder, name }: ImageUse): string {
  return holder === 'image volume' ? `volume/${name}` : name;
}

/** Anyone can write the annotation, so one that holds anything but names counts as empty. */
export function originalsIn(pod: unknown): Map<string, string> {
  const text = annotationOf(pod, PREFIX + ORIGINALS);
  if (text === undefined || text.length > MAX_ANNOTATIONS_LENGTH) return new Map();
  return new Map(Object.entries(readJson(stringMap, text) ?? {}));
}

/** Whether mirroring, and perhaps pinning, makes `current` of `original`. A stale or forged entry fails this. */
function leadsTo(original: string, current: string, images: ImagePolicy): boolean {
  const written = resolveImage(images, original);
  if ('malformed' in written) return false;
  const pulled = mirrored(written, images);
  const tagged = formatImage({ ...pulled, tag: pulled.tag ?? 'latest' });
  return pulled !== written && (current === formatImage(pulled) || current.startsWith(`${tagged}@`));
}
