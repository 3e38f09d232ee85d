/** The cluster of the fault suites: a real API server, the replicas, and the registries that they ask. */
import { MUTATING_POLICY_FLAGS } from '../../rig/admission-policies.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { install } from '../../rig/install.ts';
import { underLoad } from '../../rig/load.ts';
import { putSource } from '../../rig/pull-secrets.ts';
import { REGISTRY_TOOLS } from '../../rig/registry.ts';
import { CLUSTER_TOOLS } from '../../rig/suite.ts';
import { NAMESPACES, policyFor } from './policy.ts';
import { startRegistries } from './registries.ts';
import { trafficFor } from './traffic.ts';

export const FAULT_TOOLS = [...CLUSTER_TOOLS, ...REGISTRY_TOOLS];

/** They have every right, but need a code where two-step verification is on. */
const USERS = {
  person: ['system:masters'],
  tenant: ['system:masters'],
  developer: ['system:masters'],
  oncall: ['system:masters', 'oncall'],
};

export async function startCluster({ replicas = 2, env = {}, mutatingPolicies = 'off' } = {}) {
  const flags = mutatingPolicies === 'off' ? [] : MUTATING_POLICY_FLAGS;
  const starting = [startApiServer({ users: USERS, flags }), startRegistries()];
  const stopServers = () => Promise.allSettled(starting.map(async (server) => (await server).stop()));
  try {
    const [api, registries] = await Promise.all(starting);
    await api.apply(
      Object.entries(NAMESPACES).map(([name, labels]) => ({
        apiVersion: 'v1',
        kind: 'Namespace',
        metadata: { name, labels },
      })),
    );
    const [policy, traffic] = [policyFor(registries), trafficFor(registries)];
    const mix = Object.values(traffic).flat();
    const installed = await install(api, policy, {
      replicas,
      env: { ...registries.env, ...env },
      files: registries.files,
      settings: { mutatingPolicies },
    });
    await putSource(api, 'acme-registry', 'first');
    await putSource(api, 'vendor', 'first');
    const { containers } = installed.objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
    return {
      api,
      installed,
      registries,
      policy,
      traffic,
      mix,
      limitMiB: parseInt(containers[0].resources.limits.memory),
      underLoad: (title, fault, options = {}) => underLoad(api, options.mix ?? mix, title, fault, options),
      stop: () => installed.stop().finally(stopServers),
    };
  } catch (error) {
    await stopServers();
    throw error;
  }
}
