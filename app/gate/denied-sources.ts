/** CEL for `ImagePolicy.deniedSources`. It must agree with `judgeSource` in app/policy/allowlist.ts. */
import { FALSE, and, comment, or } from '../cel/build.ts';
import type { Cel, Condition } from '../cel/tree.ts';
import { withoutVariables } from '../images/pattern.ts';
import { labelsReadBy } from '../policy/image-namespaces.ts';
import type { ImagePolicy } from '../policy/images.ts';
import type { DeniedSource } from '../policy/mirrors.ts';
import { isCovered } from './image-names.ts';
import { isRewrittenBy } from './mirrors.ts';
import { isInNamespaces, type LabelView } from './namespaces.ts';

/** Whether a full name is denied as it is written, although a mirror will rename it. Exceptions are not counted. */
export function isDeniedSource(name: Cel<string>, images: ImagePolicy, view: LabelView): Condition {
  const covers = ({ deny: { patterns } }: DeniedSource): Condition => {
    if (view === 'exact' || labelsReadBy(patterns[0]!).length === 0) return isCovered(name, patterns, true);
    return view === 'assume-match' ? isCovered(name, patterns.map(withoutVariables), true) : FALSE;
  };
  const denials = images.deniedSources.map((one) =>
    and(covers(one), isInNamespaces(one.namespaces, view), isRewrittenBy(one.mirror, name, images)),
  );
  return comment("Denied as written, which the mirror's name does not show", or(...denials));
}
