/** The rights that two-step verification needs: ours to its state, and everybody's to ask for a window. */
import { k8s } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { NAME, controllerUser } from '../../app/kubernetes/names.ts';
import { InputError } from '../../app/messages/errors.ts';
import { WINDOW_REQUESTS } from '../../app/policy/two-step.ts';
import { metadataFor } from '../metadata.ts';
import type { Feature } from './feature.ts';

export const twoStep: Feature = ({ policy: { twoStep, ownNamespace }, placeOf }) => {
  if (!twoStep) return undefined;
  if (twoStep.guardedServiceAccounts.includes(controllerUser(ownNamespace))) {
    throw new InputError(
      `${placeOf(['twoStep', 'guardedServiceAccounts'])}: twoStep.guardedServiceAccounts names ${ownNamespace}/${NAME}, which records spent codes. Remove it.`,
    );
  }
  return {
    namespaceRules: [
      { apiGroups: [''], resources: ['secrets'], verbs: ['get'] },
      { apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'create', 'update'] },
    ],
    objects: [(scope) => letEveryoneUnlock(scope, ownNamespace)],
  };
};

function letEveryoneUnlock(scope: Construct, namespace: string): void {
  const metadata = metadataFor('configuration', `${NAME}-unlock`, namespace);
  const apiGroup = 'rbac.authorization.k8s.io';
  const resourceNames = Object.values(WINDOW_REQUESTS);
  new k8s.KubeRole(scope, 'unlock-role', {
    metadata,
    rules: [{ apiGroups: [''], resources: ['pods/eviction'], resourceNames, verbs: ['create'] }],
  });
  new k8s.KubeRoleBinding(scope, 'unlock-binding', {
    metadata,
    subjects: [{ apiGroup, kind: 'Group', name: 'system:authenticated' }],
    roleRef: { apiGroup, kind: 'Role', name: metadata.name },
  });
}
