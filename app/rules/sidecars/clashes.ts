/** Finds the reasons why a template cannot go into a Pod. It goes in whole or not at all. */
import type { Image } from '../../images/reference.ts';
import { quote } from '../../messages/errors.ts';
import { formatPath, type FieldPath } from '../../messages/field-path.ts';
import { resolveImage, type ImagePolicy } from '../../policy/images.ts';
import { mountedVolumesOf, type Sidecar } from '../../policy/sidecars.ts';
import { mirrored } from '../../policy/trust.ts';
import { listAt, textAt, type Fields } from '../objects.ts';
import type { Finding } from '../rule.ts';

const NOUNS = {
  initContainers: 'init container',
  containers: 'container',
  volumes: 'volume',
  env: 'variable',
  volumeMounts: 'mount at',
} as const;
export type List = keyof typeof NOUNS;

/** A Pod's container, volume, mount or variable (`item`) with the same name or mount path as a template's (`part`). */
export interface NameMatch {
  readonly item: Fields;
  readonly part: Fields;
  readonly list: List;
  readonly field: FieldPath;
}

/** The API server takes `/logs` and `/logs/` for two mounts, and one then hides the other. */
export function idOf(item: Fields): unknown {
  return typeof item.mountPath === 'string' ? item.mountPath.replace(/\/$/, '') : item.name;
}

export function nameMatchesIn(
  pod: unknown,
  parent: FieldPath,
  list: List,
  parts: readonly Fields[],
): NameMatch[] {
  if (parts.length === 0) return [];
  const byId = new Map(parts.map((part) => [idOf(part), part]));
  return listAt(pod, [...parent, list]).flatMap((item, index) => {
    const part = byId.get(idOf(item));
    return part ? [{ item, part, list, field: [...parent, list, index] }] : [];
  });
}

/** Whether both pull from the same repository. A registry mirror makes no difference. */
export function hasRepositoryOf(item: Fields, part: Fields, images: ImagePolicy | undefined): boolean {
  const [own, wanted] = [item, part].map((container) => pulledBy(container, images));
  return !!own && own.host === wanted?.host && own.path === wanted.path;
}

/** Undefined for a malformed name. */
export function pulledBy({ image }: Fields, images: ImagePolicy | undefined): Image | undefined {
  const written = resolveImage(images, String(image));
  return 'malformed' in written ? undefined : mirrored(written, images);
}

/** Whether the item has each value of the part. It may have more, since the API server fills in defaults. */
export function isSameAs(item: unknown, part: unknown): boolean {
  if (typeof part !== 'object' || part === null) return item === part || (item === undefined && !part);
  // The API server respells these quantities, and `idOf` has compared the path.
  const compared = Object.entries(part).filter(
    ([key]) => !['sizeLimit', 'divisor', 'mountPath'].includes(key),
  );
  return (
    typeof item === 'object' &&
    item !== null &&
    compared.every(([key, value]) => isSameAs((item as Fields)[key], value))
  );
}

export function clash(
  sidecar: Sidecar,
  { item, list, field }: NameMatch,
  addedBy: Sidecar | undefined,
): Finding {
  const what = `${NOUNS[list]} ${quote(String(item.mountPath ?? item.name))}`;
  if (addedBy) {
    const cause = `sidecar ${quote(addedBy.name)} adds a different ${what}`;
    return refusal(sidecar, 'sidecar-clash', cause, 'Change one of the two templates in the policy');
  }
  const cause = `the pod has its own ${what} (see ${formatPath(field)})`;
  return { ...refusal(sidecar, 'sidecar-clash', cause, 'Rename or remove what clashes'), field };
}

export function wrongOs(sidecar: Sidecar, pod: unknown): Finding[] {
  const os =
    textAt(pod, ['spec', 'os', 'name']) ??
    textAt(pod, ['spec', 'nodeSelector', 'kubernetes.io/os']) ??
    'linux';
  if (sidecar.os === 'any' || sidecar.os === os) return [];
  const cause = `it runs on ${sidecar.os}, and the pod on ${quote(os)}`;
  return [refusal(sidecar, 'sidecar-wrong-os', cause, 'Run the pod where the template does not apply')];
}

/**
 * The API server refuses a pod that mounts a volume which it lacks, and an optional template must not cause that. A
 * required one is left to the API server, since a later webhook may bring the volume.
 */
export function missingVolumes(sidecar: Sidecar, pod: unknown, remaining: readonly Sidecar[]): Finding[] {
  const needed = mountedVolumesOf(sidecar).filter(
    (name) => !remaining.some(({ volumes }) => volumes.some((one) => one.name === name)),
  );
  if (sidecar.required || needed.length === 0) return [];
  const available = [
    ...listAt(pod, ['spec', 'volumes']),
    // What the application mounts will be there: offline, a StatefulSet's pod does not have its claims yet.
    ...listAt(pod, ['spec', 'containers']).flatMap((container) => listAt(container, ['volumeMounts'])),
  ];
  return needed
    .filter((name) => !available.some((volume) => volume.name === name))
    .map((name) =>
      refusal(
        sidecar,
        'sidecar-lacks-volume',
        `the pod has no volume ${quote(name)} for it to mount`,
        'Add that volume',
      ),
    );
}

/** `env` wins over `envFrom`, and admission cannot see the names in a ConfigMap or a Secret. */
export function hiddenVariables(sidecar: Sidecar, container: Fields): Finding[] {
  const prefixes = listAt(container, ['envFrom']).map(({ prefix }) =>
    typeof prefix === 'string' ? prefix : '',
  );
  const own = new Set(listAt(container, ['env']).map(idOf));
  const names = sidecar.env
    .map(({ name }) => name)
    .filter((name) => !own.has(name) && prefixes.some((prefix) => name.startsWith(prefix)));
  if (names.length === 0) return [];
  return [
    {
      code: 'sidecar-hides-env-from',
      mode: 'warn',
      message: `sidecar ${quote(sidecar.name)} sets ${names.join(', ')} in container ${quote(String(container.name), 63)}, which hides any value of that name from its envFrom`,
      remedy: sidecar.required ? undefined : 'To keep your own value, set it under env.',
    },
  ];
}

function refusal({ name, label, required }: Sidecar, code: string, cause: string, remedy: string): Finding {
  return required
    ? { code, message: `required sidecar ${quote(name)} cannot be added: ${cause}`, remedy: `${remedy}.` }
    : {
        code,
        mode: 'warn',
        message: `sidecar ${quote(name)} was not added: ${cause}`,
        remedy: `${remedy}, or opt out with the pod label ${label}: "false".`,
      };
}
