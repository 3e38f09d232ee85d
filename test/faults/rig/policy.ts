/** The fault suites' policy, with every feature on. traffic.ts has the requests that use each one. */
import { REGISTRIES } from '../../rig/clouds.ts';
import { GITHUB } from '../../rig/sigstore.ts';

const STANDARD = { tier: 'standard', team: 'shop' };

/** The labels of each namespace. Requests go to `default` unless they name another. */
export const NAMESPACES = {
  default: STANDARD,
  tenant: STANDARD,
  prod: {},
  sandbox: {},
  moved: { tier: 'prod' },
  'pr-7': {},
  'openshift-dns': {},
  payments: { tier: 'prod', guarded: 'yes' },
};

const variables = Array.from({ length: 10 }, (_, index) => `{ name: LOGS_${index}, value: 'on' }`);

export function policyFor({ host, privateHost, publicKey, digests, clouds }): string {
  const inClouds = clouds ? Object.entries(REGISTRIES) : [];
  const cloudHosts = inClouds.map(([, registry]) => registry);
  const acme = `[{ issuer: '${GITHUB}', subject: 'https://github.com/acme/*' }]`;
  return `
images:
  allow: [docker.io/library, gcr.io/acme, registry.acme.example, '${host}', '${privateHost}', ${cloudHosts}]
  namespaces:
    sandbox: { mode: warn }
    'pr-*': { allow: ['ghcr.io/acme/preview/{namespace}'] }
    team=*: { allow: ['ghcr.io/acme/{labels.team}'] }
    tier=prod: { tags: not-latest }
  deny: ['docker.io/library/nginx:1.14', '${host}/pinned/web@${digests['pinned/web:recalled']}']
  exceptions:
    - { image: quay.io/vendor/tool, until: 2099-06-30, reason: Migration }
    - { image: quay.io/vendor/old, until: 2020-06-30, reason: Migration }
    - { image: '${host}/signed/legacy', skipSignatures: true, reason: Migration }
    - { image: '*', groups: [oncall], reason: Debugging }
  leaveAsWritten: { selector: { operator: databases } }
  mirrors: { hub.example: gcr.io/acme/hub, vendor.example: '${host}/signed' }
  pinDigests: ['${host}/pinned', ${cloudHosts}]
  signatures:
    - images: ['${host}/signed', '${privateHost}']
      publicKeys: [${JSON.stringify(publicKey)}]
    - images: ['${host}/keyless']
      repository: '${host}/signatures'
      keyless: ${acme}
    - images: ['${host}/attested']
      namespaces: [tier=standard]
      keyless: ${acme}
      attestations:
        - type: slsa-provenance
          require: predicate.runDetails.builder.id.startsWith('https://github.com/acme/')
    - images: ['${host}/pinned']
      namespaces: ['pr-*']
      mode: warn
      keyless: ${acme}
  cloudLogins: ${JSON.stringify(inClouds.map(([cloud, registry]) => ({ cloud, registries: [registry] })))}
  insecureRegistries: ['${host}', '${privateHost}']
exemptNamespaces: [kube-system, 'openshift-*']
annotate: true
sidecars:
  shipper:
    namespaces: [tier=standard]
    selector: { matchLabels: { logs: ship } }
    containers: [{ name: shipper, image: gcr.io/acme/shipper:2 }]
    env: [${variables}]
  profiler:
    whenDown: skip
    selector: { matchLabels: { profile: 'on' } }
    containers: [{ name: profiler, image: gcr.io/acme/profiler:2 }]
pullSecrets:
  - { name: acme-registry, registries: [registry.acme.example] }
  - { name: vendor, registries: ['${privateHost}'], namespaces: [tier=standard], external: true }
rules:
  no-host-network:
    kinds: [Pod]
    require: '!has(object.spec.hostNetwork) || !object.spec.hostNetwork'
    message: Use the pod network.
  no-passwords:
    kinds: [ConfigMap]
    require: "!has(object.data) || !('password' in object.data)"
    message: Use a Secret.
  memory-limits:
    kinds: [Pod]
    namespaces: [tier=prod]
    mode: warn
    require: containers.all(c, has(c.resources.limits) && 'memory' in c.resources.limits)
    message: Set a memory limit.
twoStep: { namespaces: [prod, guarded=yes], exemptUsers: [admin] }
audit: { interval: 1m }
`;
}
