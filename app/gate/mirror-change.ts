/** `images.mirrors` as a change that the API server makes. */
import {
  ITEM_LIMIT,
  all,
  and,
  assumeSize,
  bindValue,
  choose,
  comment,
  equals,
  exists,
  field,
  filter,
  map,
  matches,
  method,
  not,
  or,
  plus,
  size,
} from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { POD } from '../kubernetes/workloads.ts';
import type { ImagePolicy } from '../policy/images.ts';
import { mirroredPatterns } from '../policy/trust.ts';
import { isAllowed } from './allowed-name.ts';
import { add, setAnnotation, type Change, type Draft } from './change.ts';
import { isDeniedSource } from './denied-sources.ts';
import { isExcepted, mayBeExcepted } from './exceptions.ts';
import { isCovered } from './image-names.ts';
import {
  debugImages,
  fieldsOf,
  mixedRecord,
  namesIn,
  podImages,
  textOf,
  type PodImages,
} from './image-uses.ts';
import { isLeftAsWritten, mirroredName } from './mirrors.ts';
import { isInNamespaces } from './namespaces.ts';
import { annotation } from './request.ts';
import { signedPatternsOf } from './signatures.ts';

/** Such a key needs no escape in JSON. JavaScript would move one that is all digits to the front. */
const PLAIN_KEY = '^[0-9]*[a-z-][a-z0-9/-]*$';

/** `originals` is the annotation that records what was written. */
export function mirrorNewPod(images: ImagePolicy, originals: string, draft: Draft): Change {
  const { moved, ...change } = mirror(podImages(images, draft), images, draft);
  const entries = map(moved, 'pull', (pull) =>
    plus<string>('"', textOf(pull, 'key'), '":"', textOf(pull, 'image'), '"'),
  );
  return {
    ...change,
    except: `${change.except}; a Pod that has the original-images annotation already`,
    canApply: and(
      change.canApply,
      not(annotation(originals).isSet),
      all(moved, 'pull', (pull) => matches(textOf(pull, 'key'), PLAIN_KEY)),
    ),
    patch: plus(change.patch, setAnnotation(originals, plus<string>('{', method(entries, 'join', ','), '}'))),
  };
}

/** This subresource cannot change an annotation. */
export function mirrorDebugContainers(images: ImagePolicy, draft: Draft): Change {
  return mirror(debugImages(images, draft), images, draft);
}

function mirror(
  { isReadable, uses }: PodImages,
  images: ImagePolicy,
  { variables }: Draft,
): Change & { moved: Cel<unknown[]> } {
  const named = (name: string, value: Cel<unknown[]>): Cel<unknown[]> =>
    assumeSize(
      variables.use(name, () => value),
      ITEM_LIMIT,
    );
  const withPulledName = (use: Cel): Cel =>
    bindValue('name', textOf(use, 'name'), (name) =>
      mixedRecord({
        ...fieldsOf(use, 'path', 'key', 'image', 'name'),
        pulled: choose(or(field(use, 'never'), equals(name, '')), name, mirroredName(name, images)),
      }),
    );
  const pulls = named('pulls', map(uses, 'use', withPulledName));
  const isUnknown = (pull: Cel): Condition => equals(field(pull, 'pulled'), '');
  const stays = (pull: Cel): Condition => equals(textOf(pull, 'pulled'), textOf(pull, 'name'));
  const moved = named(
    'moved',
    filter(pulls, 'pull', (pull) => not(stays(pull))),
  );
  const allPass = variables.use('allImagesPass', () =>
    all(pulls, 'pull', (pull) =>
      and(
        not(isUnknown(pull)),
        surelyPasses(textOf(pull, 'pulled'), stays(pull), images),
        // The webhook denies such an image, or records the exception that lets it through.
        or(not(isDeniedSource(textOf(pull, 'name'), images, 'exact')), stays(pull)),
      ),
    ),
  );
  const mayMove = not(isLeftAsWritten(images, [POD], 'exact'));
  return {
    moved,
    what: 'points images at their mirrors',
    except:
      'a Pod that brings an image which is not allowed or needs a signature; an image that passes through two ' +
      'mirrors, or only by an exception with `until`',
    scopes: [{ imagesUnder: mirroredPatterns(images) }],
    canApply: and(mayMove, isReadable, not(equals(size(moved), 0)), allPass),
    patch: map(moved, 'pull', (pull) => add(field(pull, 'path'), field(pull, 'pulled'))),
    leaves: (isApplied) => ({ imageNames: choose(isApplied, namesIn(pulls, 'pulled'), namesIn(uses)) }),
    isNeeded: and(
      mayMove,
      or(
        not(isReadable),
        exists(pulls, 'pull', (pull) => or(isUnknown(pull), not(stays(pull)))),
      ),
    ),
  };
}

/**
 * A MutatingAdmissionPolicy cannot deny, and during a rollout an older validating configuration may admit an image
 * under its mirrored name. So a Pod that might be refused is left unchanged, for the webhook. CEL has no clock in this
 * phase, so an exception with `until` does not count.
 */
function surelyPasses(name: Cel<string>, stays: Condition, images: ImagePolicy): Condition {
  const lasting = images.exceptions.filter(({ until }) => until === undefined);
  const temporary = images.exceptions.filter(({ until }) => until !== undefined);
  const needsSignature = or(
    ...signedPatternsOf(images)
      .filter(({ modes }) => modes?.mayEnforce ?? true)
      .map(({ patterns, namespaces }) => and(isInNamespaces(namespaces, 'exact'), isCovered(name, patterns))),
  );
  const isSpared = isExcepted(
    name,
    lasting.filter(({ skipSignatures }) => skipSignatures),
    'exact',
  );
  return or(
    and(
      isAllowed(name, { ...images, exceptions: lasting }, 'exact'),
      comment('images.signatures', or(not(needsSignature), isSpared)),
    ),
    and(stays, mayBeExcepted(name, temporary)),
  );
}
