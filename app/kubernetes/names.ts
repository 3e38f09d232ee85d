/** Names that users, the manifests and the webhook agree on. */

export const NAME = 'admission-registry';
/** In the checkout, and in the ConfigMap that the pods mount. */
export const POLICY_FILE = 'policy.yaml';
export const TLS_SECRET = `${NAME}-tls`;
export const CERT_DIRECTORY = '/etc/webhook/certs';

/** The `generateName` of the Pod that `doctor` tries as a dry run. */
export const PROBE_NAME = `${NAME}-doctor-`;

export const PREFIX = 'io.ydzs.admission-registry/';
export const STATUS_ANNOTATION = `${PREFIX}status`;
export const MUTATE_ANNOTATION = `${PREFIX}mutate`;
export const OPT_OUT_WORDS: readonly string[] = ['n', 'no', 'false', 'off'];

/** The API server refuses an object whose annotations are longer, but only after the mutating webhooks have run. */
export const MAX_ANNOTATIONS_LENGTH = 256 * 1024;

/** The name of a namespace, a container or a volume. */
export const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const LABEL_NAME = '[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?';
export const LABEL_KEY = new RegExp(`^([a-z0-9.-]{1,253}/)?${LABEL_NAME}$`);
export const LABEL_VALUE = new RegExp(`^(${LABEL_NAME})?$`);

export const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';
export const STATIC_POD_ANNOTATION = 'kubernetes.io/config.mirror';

/** The user name of the controller's ServiceAccount. */
export function controllerUser(namespace: string): string {
  return `system:serviceaccount:${namespace}:${NAME}`;
}

export type Phase = 'mutate' | 'validate';

/** What a rule judges: the things that run, or who is asking. Each is also a path, as in `/validate/people`. */
export type Subject = 'workloads' | 'people';
