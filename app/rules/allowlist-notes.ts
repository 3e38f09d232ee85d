/** Patterns that are valid but probably not what was meant, and whose effect no failed deploy would reveal. */
import { coversHost, overlapsAny, type Pattern, type PatternSet } from '../images/pattern.ts';
import { DOCKER_HUB } from '../images/reference.ts';
import { nearestName } from '../messages/nearest.ts';
import { labelsReadBy } from '../policy/image-namespaces.ts';
import type { ImagePolicy } from '../policy/images.ts';
import type { Policy } from '../policy/policy.ts';
import { groupBy } from '../values/group-by.ts';

/** Registries that give each customer a host name, so that no path can tell the customers apart. */
const HOST_FOR_EACH_CUSTOMER = [
  'any.dkr.ecr.*.amazonaws.com',
  'any.dkr.ecr.*.amazonaws.com.cn',
  'any.azurecr.io',
  'any.jfrog.io',
  'any.tencentcloudcr.com',
  'any.*.cr.aliyuncs.com',
];
/** Registries whose regions have host names, and whose customers each have a path. */
const PATH_FOR_EACH_CUSTOMER = ['any.pkg.dev', 'any.gcr.io', 'any.ocir.io', 'any.icr.io'];

/** People know Docker Hub by these names too, but `nginx` is never read as coming from them. */
const HUB_ALIASES = ['hub.docker.com', 'registry.hub.docker.com', 'registry-1.docker.io'];

export function allowlistNotes({ images }: Policy): string[] {
  if (!images) return [];
  const allowed = [images.allow, ...images.namespaces.all.map(({ allow }) => allow)].flatMap(
    ({ patterns }) => patterns,
  );
  return [
    ...new Set(allowed.flatMap(trustsEveryCustomer)),
    ...deniedAccounts(images.deny),
    ...unusedSignaturePatterns(images),
    ...hubAliases(images),
    ...misspeltLabels(images),
  ];
}

function trustsEveryCustomer(pattern: Pattern): string[] {
  const { text, host, path, tail, version } = pattern;
  if (!host.startsWith('*.') || version?.startsWith('@')) return [];
  const start = `The pattern ${text} allows the images of every customer of that registry.`;
  if (HOST_FOR_EACH_CUSTOMER.some((shared) => coversHost(pattern, shared)))
    return [`${start} Write your account in place of the first "*".`];
  const isWhole =
    path === '' && !tail && PATH_FOR_EACH_CUSTOMER.some((shared) => coversHost(pattern, shared));
  return isWhole ? [`${start} Add your project, as in ${host}/acme.`] : [];
}

function deniedAccounts(deny: PatternSet): string[] {
  const isAccount = ({ host, path }: Pattern): boolean =>
    host === DOCKER_HUB &&
    /^[^/]+$/.test(path) &&
    path !== 'library' &&
    !deny.match({ host, path: `library/${path}` });
  return deny.patterns
    .filter(isAccount)
    .map(
      ({ text, path }) =>
        `images.deny has ${text}, which is the account "${path}". To deny the official image ${path}, ` +
        `add ${DOCKER_HUB}/library/${path}.`,
    );
}

/** With `ghcr.io/acne` for `ghcr.io/acme`, no image would need a signature, and nothing would ever fail. */
function unusedSignaturePatterns({ signatures, allow, namespaces, exceptions }: ImagePolicy): string[] {
  const forEverybody = exceptions.filter(({ groups }) => !groups).map(({ image }) => image);
  const allowed = [allow, namespaces.mayAllow, ...forEverybody].flatMap(({ patterns }) => patterns);
  const patterns = signatures.flatMap(({ images }) => images.patterns);
  return [...groupBy(patterns, ({ text, origin = text }) => origin)]
    .filter(([, names]) => !names.some((name) => overlapsAny(name, allowed)))
    .map(([text]) => `images.signatures has ${text}, which covers no allowed image. Check its spelling.`);
}

function hubAliases({ mirrors }: ImagePolicy): string[] {
  const hosts = mirrors.moves.map(({ from }) => from.host);
  if (hosts.includes(DOCKER_HUB)) return [];
  return HUB_ALIASES.filter((alias) => hosts.includes(alias)).map(
    (alias) => `images.mirrors has ${alias}, which does not cover names such as nginx. Write ${DOCKER_HUB}.`,
  );
}

/** As in `team=*: { allow: ['ghcr.io/acme/{labels.taem}'] }`. */
function misspeltLabels({ namespaces }: ImagePolicy): string[] {
  return namespaces.all.flatMap(({ selector, allow, deny }) => {
    if (selector.by !== 'label') return [];
    return [...new Set([...allow.patterns, ...deny.patterns].flatMap(labelsReadBy))]
      .filter((label) => label !== selector.key && nearestName(label, [selector.key], 2))
      .map(
        (label) =>
          `The entry ${selector.text} of images.namespaces reads the label ${label}. Did you mean ${selector.key}?`,
      );
  });
}
