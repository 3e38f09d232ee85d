/**
 * Containers, volumes and label selectors as policy.yaml gives them. A value that the API server cannot decode would
 * fail every pod that it is added to, and a misspelt key would be dropped in silence, so the common fields are checked.
 */
import * as z from 'zod';
import { DNS_LABEL, LABEL_KEY, LABEL_VALUE } from '../kubernetes/names.ts';
import { flag } from './fields.ts';

const name = z.string().regex(DNS_LABEL, 'must be up to 63 lower-case letters, digits and "-".');
const text = z.string({
  error: ({ input }) =>
    input === undefined ? undefined : 'must be text. Put quotes around a number, true or false.',
});
const texts = z.array(text).optional();
const whole = z.int().optional();
const toggle = flag.optional();
const passed = z.looseObject({}).optional();
const passedList = z.array(z.looseObject({})).optional();
const block = <Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodOptional<z.ZodObject<Shape, z.core.$strict>> => z.strictObject(shape).optional();

const QUANTITY = 'must be a quantity, such as 100m or 64Mi.';
const quantity = z.union(
  [z.number(), z.string().regex(/^\+?(\d+\.?\d*|\.\d+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?\d+)?$/, QUANTITY)],
  QUANTITY,
);
const quantities = z.record(z.string(), quantity).optional();

const reference = { name: text, optional: toggle };
const podField = {
  fieldRef: block({ fieldPath: text, apiVersion: text.optional() }),
  resourceFieldRef: block({ resource: text, containerName: text.optional(), divisor: quantity.optional() }),
};

export const variable = z
  .strictObject({
    name: text.min(1),
    value: text.optional(),
    valueFrom: block({
      ...podField,
      configMapKeyRef: block({ ...reference, key: text }),
      secretKeyRef: block({ ...reference, key: text }),
      fileKeyRef: passed,
    }),
  })
  .refine(({ value, valueFrom }) => !(value && valueFrom), 'has both value and valueFrom.');

export const mount = z.strictObject({
  name,
  mountPath: text.min(1),
  readOnly: toggle,
  recursiveReadOnly: text.optional(),
  subPath: text.optional(),
  subPathExpr: text.optional(),
  mountPropagation: text.optional(),
});

const port = z.strictObject({
  containerPort: z.int().min(1).max(65_535),
  name: text.optional(),
  protocol: z.enum(['TCP', 'UDP', 'SCTP']).optional(),
  hostPort: whole,
  hostIP: text.optional(),
});

const PORT = "must be a port's name, or its number with no quotes.";
const endpoint = {
  port: z.union([port.shape.containerPort, z.string().regex(/[a-z]/, PORT)], PORT),
  host: text.optional(),
};
const handlers = {
  exec: block({ command: texts }),
  httpGet: block({
    ...endpoint,
    path: text.optional(),
    scheme: z.enum(['HTTP', 'HTTPS']).optional(),
    httpHeaders: z.array(z.strictObject({ name: text, value: text })).optional(),
  }),
  tcpSocket: block(endpoint),
};
const hook = block({ ...handlers, sleep: block({ seconds: z.int() }) });

const probe = z.strictObject({
  ...handlers,
  grpc: block({ port: port.shape.containerPort, service: text.optional() }),
  initialDelaySeconds: whole,
  periodSeconds: whole,
  timeoutSeconds: whole,
  successThreshold: whole,
  failureThreshold: whole,
  terminationGracePeriodSeconds: whole,
});

const securityContext = z.strictObject({
  allowPrivilegeEscalation: toggle,
  privileged: toggle,
  readOnlyRootFilesystem: toggle,
  runAsNonRoot: toggle,
  runAsUser: whole,
  runAsGroup: whole,
  capabilities: block({ add: texts, drop: texts }),
  procMount: text.optional(),
  appArmorProfile: passed,
  seccompProfile: passed,
  seLinuxOptions: passed,
  windowsOptions: passed,
});

export const container = z.strictObject({
  name,
  image: text,
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional(),
  command: texts,
  args: texts,
  workingDir: text.optional(),
  env: z.array(variable).optional(),
  envFrom: z
    .array(
      z.strictObject({
        prefix: text.optional(),
        configMapRef: block(reference),
        secretRef: block(reference),
      }),
    )
    .optional(),
  ports: z.array(port).optional(),
  resources: block({ requests: quantities, limits: quantities, claims: passedList }),
  resizePolicy: passedList,
  restartPolicy: z
    .literal('Always', 'can only be Always. For a classic container, set `native: false`.')
    .optional(),
  volumeMounts: z.array(mount).optional(),
  volumeDevices: passedList,
  startupProbe: probe.optional(),
  readinessProbe: probe.optional(),
  livenessProbe: probe.optional(),
  lifecycle: block({ postStart: hook, preStop: hook, stopSignal: text.optional() }),
  securityContext: securityContext.optional(),
  terminationMessagePath: text.optional(),
  terminationMessagePolicy: text.optional(),
  stdin: toggle,
  stdinOnce: toggle,
  tty: toggle,
});

/** Kubernetes reads `0644` as octal and YAML 1.2 as decimal, so a mode in that spelling would be another mode. */
const MODE = 'must be a file mode, written as 0o644 or as 420.';
const mode = z
  .int(MODE)
  .refine((value) => value >= 0 && value <= 0o777 && ![400, 440, 444, 500].includes(value), MODE)
  .optional();
const keys = z.array(z.strictObject({ key: text, path: text, mode })).optional();
const podFields = z.array(z.strictObject({ ...podField, path: text, mode })).optional();
const projection = z.strictObject({
  configMap: block({ ...reference, items: keys }),
  secret: block({ ...reference, items: keys }),
  downwardAPI: block({ items: podFields }),
  serviceAccountToken: block({ path: text, audience: text.optional(), expirationSeconds: whole }),
  clusterTrustBundle: passed,
  podCertificate: passed,
});

export const volume = z
  .strictObject({
    name,
    emptyDir: block({ medium: text.optional(), sizeLimit: quantity.optional() }),
    configMap: block({ ...reference, items: keys, defaultMode: mode }),
    secret: block({ secretName: text, optional: toggle, items: keys, defaultMode: mode }),
    downwardAPI: block({ items: podFields, defaultMode: mode }),
    projected: block({ sources: z.array(projection), defaultMode: mode }),
    image: block({ reference: text, pullPolicy: text.optional() }),
    csi: passed,
    ephemeral: passed,
    hostPath: block({ path: text, type: text.optional() }),
    nfs: block({ server: text, path: text, readOnly: toggle }),
    persistentVolumeClaim: block({ claimName: text, readOnly: toggle }),
  })
  .refine((fields) => Object.keys(fields).length <= 2, 'has more than one source.')
  // The API server gives a volume with no source the same default.
  .transform((fields) => (Object.keys(fields).length > 1 ? fields : { ...fields, emptyDir: {} }));

const labelKey = z.string().regex(LABEL_KEY, 'is not a valid label key.');
const labelValue = text.regex(LABEL_VALUE, 'is not a valid label value.');

const requirement = z
  .strictObject({
    key: labelKey,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(labelValue).default([]),
  })
  .refine(
    ({ operator, values }) => operator.endsWith('In') === values.length > 0,
    'must have values with In and NotIn, and none with Exists and DoesNotExist.',
  );
export type Requirement = z.infer<typeof requirement>;

const BARE_LABEL = 'must be matchLabels, matchExpressions, or a label with its value as text.';

/** A Deployment's kind of selector, or a Service's plain map of labels. All of the requirements must hold. */
export const labelSelector = z
  .object({
    matchLabels: z.record(labelKey, labelValue).default({}),
    matchExpressions: z.array(requirement).default([]),
  })
  .catchall(z.string(BARE_LABEL).pipe(labelValue))
  .transform(({ matchLabels, matchExpressions, ...bare }): Requirement[] => [
    ...[...Object.entries(matchLabels), ...Object.entries(bare)].map(([key, value]): Requirement => ({
      key,
      operator: 'In',
      values: [value],
    })),
    ...matchExpressions,
  ]);
