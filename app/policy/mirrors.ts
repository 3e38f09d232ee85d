/** `images.mirrors`: where an image is pulled from, and the further names that mirrors give to a pattern. */
import * as z from 'zod';
import {
  PatternSet,
  coversAllHosts,
  depthOf,
  isPathPrefix,
  overlap,
  patternOf,
  type Pattern,
} from '../images/pattern.ts';
import { DOCKER_HUB, type Image } from '../images/reference.ts';
import { quote } from '../messages/errors.ts';
import { groupBy } from '../values/group-by.ts';
import { pattern } from './fields.ts';
import { NamespaceSet, type NamespaceSelector } from './namespaces.ts';

export interface Mirror {
  readonly from: Pattern;
  readonly to: Pattern;
}

/**
 * A `deny` pattern that covers part of a mirror's source, where no name under the target stands for just that part.
 * `*.gcr.io: m.example/gcr` drops the host, so `deny: [eu.gcr.io]` can be tested only before the rewrite.
 */
export interface DeniedSource {
  readonly mirror: Mirror;
  /** That one pattern. */
  readonly deny: PatternSet;
  /** Absent if it is denied everywhere. */
  readonly namespaces?: NamespaceSet;
}

class Mirrors {
  /** Without those that map a pattern to itself, which only keep it out of a wider mirror. */
  readonly moves: readonly Mirror[];
  readonly targets: readonly Pattern[];
  readonly #sourcesAndTargets: PatternSet;
  readonly #served: PatternSet;
  readonly #bySource: ReadonlyMap<string, Mirror>;

  constructor(mirrors: readonly Mirror[]) {
    this.moves = mirrors.filter(({ from, to }) => from.text !== to.text);
    this.targets = mirrors.map(({ to }) => to);
    this.#sourcesAndTargets = new PatternSet(mirrors.flatMap(({ from, to }) => [from, to]));
    this.#served = new PatternSet(this.moves.map(({ to }) => to));
    this.#bySource = new Map(this.moves.map((mirror) => [mirror.from.text, mirror]));
  }

  /**
   * With `docker.io: m.example/hub`, `nginx` becomes `m.example/hub/library/nginx`. The most specific source wins. An
   * image under a target stays there, unless a more specific source moves it on, so a second rewrite changes nothing.
   */
  rewrite(image: Image): Image {
    const mirror = this.mirrorOf(image);
    if (!mirror) return image;
    const { from, to } = mirror;
    const rest = below(from, image) || (holdsNoImage(to) ? lastSegment(image) : '');
    return this.rewrite({ ...image, host: to.host, path: joined(to.path, rest), short: false });
  }

  /** The first mirror that rewrites the image. */
  mirrorOf(image: Image): Mirror | undefined {
    const closest = this.#sourcesAndTargets.match(image);
    return closest && this.#bySource.get(closest.text);
  }

  /** Whether the image lies under a target, whether or not it was written so. */
  serves(image: Image): boolean {
    return this.#served.match(image) !== undefined;
  }

  /** The patterns, and every name under which a mirror serves any of their images. */
  namesOf(patterns: readonly Pattern[]): PatternSet {
    return new PatternSet(patterns.flatMap((one) => namesOf(one, this.moves, overlap)));
  }

  /**
   * As `namesOf`, but a pattern that covers a mirror's whole source, such as `docker.io`, gains no name from that
   * mirror.
   */
  namesWithin(patterns: readonly Pattern[]): PatternSet {
    return new PatternSet(patterns.flatMap((one) => namesOf(one, this.moves, survivesRewrite, isMovedOn)));
  }

  /** The denials that `namesWithin` cannot carry over to a mirror. A list without a selector holds everywhere. */
  deniedSources(lists: readonly { deny: PatternSet; selector?: NamespaceSelector }[]): DeniedSource[] {
    const denials = lists.flatMap(({ deny, selector }) => deny.patterns.map((one) => ({ one, selector })));
    return [...groupBy(denials, ({ one }) => one.text).values()].flatMap((alike) => {
      const { one } = alike[0]!;
      const selectors = alike.map(({ selector }) => selector);
      const namespaces = selectors.every((selector) => selector !== undefined)
        ? new NamespaceSet(selectors)
        : undefined;
      return this.moves
        .filter(({ from }) => overlap(one, from) && !survivesRewrite(one, from) && !coversSource(one, from))
        .map((mirror) => ({ mirror, deny: new PatternSet([one]), namespaces }));
    });
  }

  /** The patterns, and the names that may be rewritten to them. */
  sourcesOf(patterns: readonly Pattern[]): PatternSet {
    const back = this.moves.flatMap(({ from, to }) => {
      // The image that a source itself names keeps its last segment: `quay.io/acme/tool` -> `m.example/tool`.
      const own =
        holdsNoImage(to) && from.path ? [patternOf({ ...to, path: joined(to.path, lastSegment(from)) })] : [];
      return [to, ...own].map((moved) => ({ from: moved, to: from }));
    });
    return new PatternSet(patterns.flatMap((one) => namesOf(one, back, overlap)));
  }
}

const source = pattern.refine(
  ({ host }) => host !== '*',
  'cannot mirror every registry in one place. List each.',
);

const target = pattern
  .refine(({ host }) => !host.includes('*'), 'must be one registry, with no "*".')
  .refine(({ text }) => text !== DOCKER_HUB, 'needs an account, such as docker.io/acme.');

export const mirrorsField = z.record(z.string(), target).transform((written, context) => {
  const mirrors = new Map<string, Mirror & { key: string }>();
  const refuse = (key: string, message: string): void =>
    context.addIssue({ code: 'custom', path: [key], message });
  for (const [key, to] of Object.entries(written)) {
    const { data: from, error } = source.safeParse(key);
    if (error) refuse(key, error.issues[0]!.message);
    else if (mirrors.has(from.text)) refuse(key, `is a second mirror for ${quote(from.text)}. Keep one.`);
    else mirrors.set(from.text, { key, from, to });
  }
  const [looping] = leadingToCycle([...mirrors.values()].filter(({ from, to }) => from.text !== to.text));
  if (looping) {
    refuse(looping.key, 'leads in a circle: what it rewrites would be rewritten again, without end.');
  }
  return new Mirrors([...mirrors.values()]);
});

/** A bare host or a Docker Hub account is no image name, so an image that is moved there keeps its last segment. */
export function holdsNoImage({ host, path }: Pattern): boolean {
  return path === '' || (host === DOCKER_HUB && !path.includes('/'));
}

/** Whether the mirror rewrites again some of the images that another mirror has sent to `to`. */
export function rewritesFurther(to: Pattern, { from }: Mirror): boolean {
  return to.host === from.host && isPathPrefix(to, from);
}

/** Finds cycles among the mirrors, by dropping those that lead to no other until none is left to drop. */
function leadingToCycle<T extends Mirror>(mirrors: readonly T[]): readonly T[] {
  const continued = mirrors.filter((one) => mirrors.some((next) => rewritesFurther(one.to, next)));
  return continued.length === mirrors.length ? mirrors : leadingToCycle(continued);
}

/** Whether the pattern picks among a source's images by their paths or versions, which a mirror keeps. */
function survivesRewrite(one: Pattern, from: Pattern): boolean {
  return (
    overlap(one, from) &&
    (one.tail ? isPathPrefix(from, one) : one.version !== undefined || !isPathPrefix(one, from))
  );
}

/**
 * For a name that one mirror has given to a pattern: whether the next mirror in a chain moves any of its images. The
 * pattern was narrower than the first source, so it holds to the end even if it covers all of a later one.
 */
function isMovedOn(one: Pattern, from: Pattern): boolean {
  return survivesRewrite(one, from) || (!one.tail && one.host === from.host && isPathPrefix(one, from));
}

/** Whether a pattern that overlaps a source covers all of it, in the namespaces where it covers any. */
function coversSource(one: Pattern, from: Pattern): boolean {
  const depth = depthOf(one.path) + (one.tail?.length ?? 0);
  return coversAllHosts(one, from) && depth <= depthOf(from.path) && one.version === undefined;
}

function namesOf(
  one: Pattern,
  mirrors: readonly Mirror[],
  follows: typeof overlap,
  followsNext = follows,
): Pattern[] {
  const further = mirrors
    .filter(({ from }) => follows(one, from))
    .flatMap((mirror) => {
      const { host } = mirror.to;
      const path = joined(mirror.to.path, below(mirror.from, one));
      const others = mirrors.filter((other) => other !== mirror);
      return namesOf(
        { ...patternOf({ ...one, host, path }), origin: one.origin ?? one.text },
        others,
        followsNext,
      );
    });
  return [one, ...further];
}

function below(outer: Pattern, { path }: Pick<Image, 'path'>): string {
  return outer.path === '' ? path : path.slice(outer.path.length + 1);
}

function joined(first: string, second: string): string {
  return first && second ? `${first}/${second}` : first + second;
}

function lastSegment({ path }: Pick<Image, 'path'>): string {
  return path.slice(path.lastIndexOf('/') + 1);
}
