/** Whether one well-formed image may run in one namespace. */
import type { MatchOptions, Pattern } from '../images/pattern.ts';
import type { Image } from '../images/reference.ts';
import { NAMESPACE_NAME_LABEL } from '../kubernetes/names.ts';
import { expiryOf, type Exception } from './exceptions.ts';
import { TAG_RULES, type TagRule } from './image-namespaces.ts';
import type { ImagePolicy } from './images.ts';
import type { Namespace } from './namespaces.ts';

export interface Objection {
  readonly code: 'untrusted-registry' | 'denied-image' | 'short-name' | 'digest-required' | 'latest-tag';
  /** Completes a sentence that starts with the image. */
  readonly why: string;
}

export interface Circumstances {
  readonly namespace: Namespace;
  /** Epoch milliseconds. */
  readonly now: number;
  /** The groups of whoever creates the Pod. A template has none, since a controller makes its Pods. */
  readonly groups?: readonly string[];
  /** Pinning is still to add a digest, so `tags: digest` is met. */
  readonly gainsDigest?: boolean;
  /** The image's digest is the one that its tag stands for, so a pattern with that tag allows it. */
  readonly digestIsOfTag?: boolean;
}

export function objectionTo(
  image: Image,
  images: ImagePolicy,
  circumstances: Circumstances,
): Objection | undefined {
  const objection = objectionWithoutExceptions(image, images, circumstances);
  if (!objection || objection.code === 'short-name') return objection;
  return unlessExcepted(objection, exceptionsFor(image, images.exceptions, circumstances), circumstances);
}

/**
 * For an image that a mirror is about to rename: the denial that its new name will not show, or else the exception,
 * for either name, that lifts that denial.
 */
export function judgeSource(
  written: Image,
  images: ImagePolicy,
  circumstances: Circumstances,
): { objection?: Objection; exception?: Exception } {
  const { namespace, now } = circumstances;
  const denied = images.deniedSources.find(
    ({ mirror, deny, namespaces }) =>
      mirror === images.mirrors.mirrorOf(written) &&
      deny.match(written, { tagWithDigest: true, label: labelReader(namespace) }) &&
      (namespaces?.has(namespace) ?? true),
  );
  if (!denied) return {};
  const exceptions = [written, images.mirrors.rewrite(written)].flatMap((image) =>
    exceptionsFor(image, images.exceptions, circumstances),
  );
  return {
    objection: unlessExcepted(denialUnder(denied.deny.patterns[0]!), exceptions, circumstances),
    exception: exceptions.find((exception) => now < expiryOf(exception)),
  };
}

/** The exception without which the image would be refused. */
export function exceptionNeededBy(
  image: Image,
  images: ImagePolicy,
  circumstances: Circumstances,
): Exception | undefined {
  const exception = activeException(image, images.exceptions, circumstances);
  const objection = exception && objectionWithoutExceptions(image, images, circumstances);
  return objection && objection.code !== 'short-name' ? exception : undefined;
}

export function activeException(
  image: Image,
  exceptions: readonly Exception[],
  circumstances: Circumstances,
): Exception | undefined {
  return exceptionsFor(image, exceptions, circumstances).find(
    (exception) => circumstances.now < expiryOf(exception),
  );
}

/** The patterns that a namespace may use, with their variables filled in. */
export function allowedIn({ allow, namespaces }: ImagePolicy, namespace: Namespace): Pattern[] {
  const label = labelReader(namespace);
  const own = [...namespaces.in(namespace)].flatMap((entry) => entry.allow.patterns);
  const filled = own.flatMap((pattern) => {
    const variables = (pattern.tail ?? []).filter((segment) => typeof segment !== 'string');
    if (!variables.every((variable) => label(variable.label))) return [];
    return {
      ...pattern,
      text: variables.reduce((text, one) => text.replace(one.text, label(one.label)!), pattern.text),
    };
  });
  return allow.patterns.concat(filled);
}

function objectionWithoutExceptions(
  image: Image,
  images: ImagePolicy,
  circumstances: Circumstances,
): Objection | undefined {
  if (image.short && images.shortNames === 'deny') {
    return {
      code: 'short-name',
      why: 'names no registry, so the node would choose one; write the full name',
    };
  }
  const { namespace, digestIsOfTag } = circumstances;
  const denied = findIn('deny', image, images, namespace, true);
  if (denied) return denialUnder(denied);
  if (findIn('allow', image, images, namespace, digestIsOfTag))
    return tagObjection(image, images, circumstances);
  const byTag = image.digest !== undefined && findIn('allow', image, images, namespace, true);
  const why = byTag
    ? `is allowed by its tag alone, under ${byTag.text}, and its digest could name any other version`
    : images.namespaces.mayAllow.match(image)
      ? 'is not allowed in this namespace'
      : 'comes from an untrusted registry';
  return { code: 'untrusted-registry', why };
}

function denialUnder({ origin, text }: Pattern): Objection {
  return { code: 'denied-image', why: `is on the deny list, under ${origin ?? text}` };
}

function unlessExcepted(
  objection: Objection,
  exceptions: readonly Exception[],
  { now }: Circumstances,
): Objection | undefined {
  if (exceptions.some((exception) => now < expiryOf(exception))) return undefined;
  const ended = exceptions.map(({ until }) => until).sort();
  return ended.length > 0
    ? { ...objection, why: `${objection.why} (its exception ended on ${ended.at(-1)})` }
    : objection;
}

function findIn(
  list: 'allow' | 'deny',
  image: Image,
  images: ImagePolicy,
  namespace: Namespace,
  tagWithDigest?: boolean,
): Pattern | undefined {
  const { mayAllow, mayDeny } = images.namespaces;
  const everywhere = images[list].match(image, { tagWithDigest });
  if (everywhere || !(list === 'allow' ? mayAllow : mayDeny).match(image, { tagWithDigest }))
    return everywhere;
  for (const entry of images.namespaces.in(namespace)) {
    const found = entry[list].match(image, { tagWithDigest, label: labelReader(namespace) });
    if (found) return found;
  }
  return undefined;
}

function labelReader(namespace: Namespace): NonNullable<MatchOptions['label']> {
  return (key) => (key === NAMESPACE_NAME_LABEL ? namespace.name : namespace.label(key));
}

function tagObjection(
  { tag, digest }: Image,
  images: ImagePolicy,
  { namespace, gainsDigest }: Circumstances,
): Objection | undefined {
  if (digest !== undefined) return undefined;
  const under = (rule: TagRule): Objection | undefined => {
    if (rule === 'digest' && !gainsDigest)
      return { code: 'digest-required', why: 'has no digest; add @sha256:...' };
    if (rule !== 'not-latest' || (tag !== undefined && tag !== 'latest')) return undefined;
    return { code: 'latest-tag', why: 'uses the tag "latest"; name a version or a digest' };
  };
  if (![images.tags, ...images.namespaces.tagRules].some(under)) return undefined;
  const own =
    images.namespaces.tagRules.size > 0 ? [...images.namespaces.in(namespace)].map(({ tags }) => tags) : [];
  return under(TAG_RULES.find((rule) => own.includes(rule)) ?? images.tags);
}

function exceptionsFor(
  image: Image,
  exceptions: readonly Exception[],
  { namespace, groups = [], digestIsOfTag }: Circumstances,
): Exception[] {
  return exceptions.filter(
    (exception) =>
      exception.image.match(image, { tagWithDigest: digestIsOfTag }) &&
      (exception.groups?.some((group) => groups.includes(group)) ?? true) &&
      (exception.namespaces?.has(namespace) ?? true),
  );
}
