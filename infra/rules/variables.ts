/** What a rule's expressions see in the API server. app/rules/user-rules/variables.ts builds the same offline. */
import {
  call,
  choose,
  equals,
  field,
  global,
  index,
  listAt,
  plus,
  record,
  source,
} from '../../app/cel/build.ts';
import type { Cel } from '../../app/cel/tree.ts';
import type { PolicyVariables } from '../../app/cel/variables.ts';
import type { Kind } from '../../app/kubernetes/kinds.ts';
import { CONTAINER_LISTS, TEMPLATE_KINDS, podOwnerOf, workloadKind } from '../../app/kubernetes/workloads.ts';

/** What one policy judges. */
export interface Target {
  readonly kind: Kind;
  /** Not Pods themselves, but the Pod that each workload's template stands for. */
  readonly templates?: boolean;
}

/**
 * The value to give one of a rule's variables, or nothing if the API server's own is right. With `old`, the rule is
 * to judge the old object.
 */
export function valueOf(
  name: string,
  target: Target,
  variables: PolicyVariables,
  old = false,
): Cel | undefined {
  const object = old ? 'oldObject' : 'object';
  switch (name) {
    case 'object':
      if (target.templates)
        return variables.use(old ? 'oldPod' : 'pod', () => templatePod(object, variables));
      return old ? global(object) : undefined;
    case 'oldObject':
      return target.templates ? valueOf('object', target, variables, true) : undefined;
    case 'containers':
      return variables.use(old ? 'oldContainers' : 'containers', () => {
        const holder = valueOf('object', target, variables, old) ?? global(object);
        const spec = field(holder, ...workloadKind(target.kind)!.specPath);
        return call('dyn', plus(...CONTAINER_LISTS.map((list) => listAt(spec, list))));
      });
    default:
      // The API server has types for `request` and `namespaceObject`, and a mismatch must not fail the sync.
      return call('dyn', global(name));
  }
}

function templatePod(object: string, variables: PolicyVariables): Cel {
  const owners = TEMPLATE_KINDS.map((workload) => [workload.kind, record(podOwnerOf(workload))] as const);
  variables.use('podOwner', () =>
    index(record(Object.fromEntries(owners)), field<string>(global('request'), 'kind', 'kind')),
  );
  const pod =
    source<unknown>(`[request.kind.kind == "CronJob" ? ${object}.spec.jobTemplate : ${object}].map(workload, dyn({
  "apiVersion": dyn("v1"),
  "kind": dyn("Pod"),
  "metadata": dyn({
    "name": ${object}.metadata.name,
    "namespace": dyn(request.namespace),
    ?"uid": ${object}.metadata.?uid,
    ?"creationTimestamp": ${object}.metadata.?creationTimestamp,
    ?"labels": workload.spec.template.?metadata.labels,
    ?"annotations": workload.spec.template.?metadata.annotations,
    "ownerReferences": dyn([{
      "apiVersion": dyn(variables.podOwner.apiVersion),
      "kind": dyn(variables.podOwner.kind),
      "name": ${object}.metadata.name,
      "controller": dyn(true)
    }])
  }),
  "spec": workload.spec.template.spec
}))[0]`);
  return object === 'object' ? pod : choose(equals(global(object), null), call('dyn', null), pod);
}
