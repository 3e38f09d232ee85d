/** infra/settings.yaml: where and how the controller is installed. */
import * as z from 'zod';
import { parseImage } from '../app/images/reference.ts';
import { NAME } from '../app/kubernetes/names.ts';
import { flag, namespaceName, objectName } from '../app/policy/fields.ts';
import { certificates } from '../app/policy/pem.ts';
import { parseConfig } from '../app/yaml/config-file.ts';
import { functionSettings } from './function-settings.ts';
import { SETTINGS_FILE } from './layout.ts';
import { monitoringSettings } from './monitoring-settings.ts';
import { podSettings } from './pod-settings.ts';

const KUBELET_PORT = 10250;

const image = z
  .string()
  .trim()
  .superRefine((text, context) => {
    const parsed = parseImage(text);
    if ('malformed' in parsed) context.addIssue(`is not a valid image name: ${parsed.malformed}.`);
  });

const repoUrl = z
  .string()
  .trim()
  .regex(
    /^((https?|ssh|file):\/\/|[\w.-]+@[\w.-]+:)[^\s*]+$/,
    'must be a Git URL, such as https://github.com/acme/admission-registry.git or git@github.com:acme/it.git.',
  )
  .refine(
    (text) => !/^(https?:\/\/[^/]*|\w+:\/\/[^/]*:[^/]*)@/.test(text),
    'holds credentials, which would reach Git. Give those to Argo CD instead.',
  );

export const SECRET_SOURCES = ['sealed-secrets', 'vault', 'kubernetes-secret'] as const;

const vaultPath = z
  .string()
  .trim()
  .overwrite((text) => text.replace(/^\/+|\/+$/g, ''))
  .regex(
    /^(\w[\w.-]*\/)+data(\/\w[\w.-]*)+$/,
    `must be a KV version 2 path, with "data" after the mount: secret/data/${NAME}.`,
  );

const clientCertificate = z.strictObject({
  authorities: certificates
    .refine((all) => all.length > 0, 'must not be empty.')
    .describe('The CA certificates that sign it, as PEM text.'),
  commonName: z.string().trim().min(1).optional().describe('Its common name, if those CAs sign others too.'),
});

export const settingsFields = z.strictObject({
  repoUrl: repoUrl
    .default('https://git.example/platform/admission-registry.git')
    .describe("This fork's URL, as Argo CD reaches it. It may hold no credentials."),
  revision: z.string().trim().min(1).default('HEAD').describe('The branch or tag that Argo CD follows.'),
  argocdNamespace: namespaceName
    .default('argocd')
    .describe("Where Argo CD runs. List it in the policy's exemptNamespaces too."),
  destination: z
    .string()
    .trim()
    // In an AppProject, these characters would make it a pattern.
    .regex(/^[^\s*?![\]{}\\]+$/, "must be one cluster's name, as `argocd cluster list` shows it.")
    .optional()
    .describe("The cluster's name in an Argo CD hub. By default, the cluster that Argo CD runs in."),
  secretSource: z
    .enum(SECRET_SOURCES)
    .default('sealed-secrets')
    .describe("Where every Secret's value is kept."),
  manageSealedSecrets: flag.default(false).describe('Sync argocd/sealed-secrets.yaml from Git too.'),
  vaultPath: vaultPath
    .default(`secret/data/${NAME}`)
    .describe('For vault: the folder that holds the values, in a KV version 2 engine.'),
  secretsNamespace: namespaceName
    .default(`${NAME}-secrets`)
    .describe('For kubernetes-secret: the namespace that holds the values.'),
  image: image.describe("The controller's image."),
  imagePullSecrets: z
    .array(objectName)
    .default([])
    .describe('Secrets in its namespace that pull that image.'),
  namespace: namespaceName
    .default(NAME)
    .describe("The controller's own namespace. It is exempt from the policy, and an uninstall deletes it."),
  replicas: z.int().min(1).default(2).describe('How many pods serve the webhook.'),
  port: z
    .int()
    .min(1024)
    .max(65_535)
    .default(KUBELET_PORT)
    .describe("The pods' port. The Service's is always 443. Private GKE opens only 10250 to pods."),
  hostNetwork: flag
    .default(false)
    .describe("Use the node's network, as EKS with an overlay network needs. Also set another port."),
  apiServerCidrs: z
    .array(z.union([z.cidrv4(), z.cidrv6()], 'must be an address range, such as 10.0.0.0/28.'))
    .default([])
    .describe('The address ranges that the NetworkPolicy lets in. By default, all.'),
  clientCertificate: clientCertificate
    .optional()
    .describe('Answer reviews only for the client certificate that the API server is set up to send.'),
  mutatingPolicies: z
    // A YAML 1.1 tool that rewrites the file turns `off` into false.
    .union(
      [z.enum(['v1', 'v1beta1', 'off']), z.literal(false).transform(() => 'off' as const)],
      'must be v1, v1beta1 or off.',
    )
    .default('off')
    .describe(
      'The MutatingAdmissionPolicy API that the cluster serves, with which the API server makes changes itself.',
    ),
  ...podSettings,
  ...functionSettings,
  ...monitoringSettings,
});
export type Settings = z.infer<typeof settingsFields>;

export const settingsSchema = settingsFields.transform((settings, context) => {
  if (settings.hostNetwork && settings.port === KUBELET_PORT) {
    const message = `is true while port is ${KUBELET_PORT}, which the kubelet holds. Add \`port: 9443\`.`;
    context.addIssue({ code: 'custom', path: ['hostNetwork'], message });
  }
  if (settings.function && settings.clientCertificate) {
    const message = "is for pods: a function's host terminates TLS. Use function.tokenHashes instead.";
    context.addIssue({ code: 'custom', path: ['clientCertificate'], message });
  }
  if (settings.function && settings.apiServerCidrs.length > 0) {
    const message = 'guards pods, and cannot guard a function. Remove it.';
    context.addIssue({ code: 'custom', path: ['apiServerCidrs'], message });
  }
  const shared = [settings.argocdNamespace, settings.secretsNamespace, 'default'];
  if (shared.includes(settings.namespace) || settings.namespace.startsWith('kube-')) {
    const message =
      'must be a namespace of its own, because it is exempt from the policy and an uninstall deletes it.';
    context.addIssue({ code: 'custom', path: ['namespace'], message });
  }
  return settings;
});

export function parseSettings(source: string): Settings {
  return parseConfig(settingsSchema, source, SETTINGS_FILE);
}
