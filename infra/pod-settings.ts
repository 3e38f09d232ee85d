/** The keys of settings.yaml that shape the controller's pods, named as in a Helm chart. */
import * as z from 'zod';
import { parseQuantity } from '../app/evaluator/functions/quantities.ts';
import { LABEL_KEY, LABEL_VALUE } from '../app/kubernetes/names.ts';
import { flag, objectName } from '../app/policy/fields.ts';
import { LABELS } from './metadata.ts';

/** The server's limits on heap and request bodies add up to this, so a pod with less could be killed by a burst. */
const LEAST_MEMORY = '256Mi';
/** That, and room for the clouds' libraries, the signature verifiers and full caches. */
const MEMORY_LIMIT = '320Mi';
/** There is no CPU limit, because throttling would add its pauses to every review. */
const DEFAULT_REQUESTS = { cpu: '100m', memory: '128Mi' };
/** The Deployment sets these itself. */
const RESERVED_VARIABLES = ['POD_NAME', 'POD_NAMESPACE'];

const QUANTITY = /^(?=.{1,100}$)(\d+\.?\d*|\.\d+)(m|k|[MGT]|[KMGT]i)?$/;
const QUANTITY_ADVICE = 'must be a quantity, such as 100m or 256Mi.';

const quantity = z
  .union([z.string().trim(), z.number().transform(String)], QUANTITY_ADVICE)
  .pipe(z.string().regex(QUANTITY, QUANTITY_ADVICE));
const quantities = z
  .strictObject({ cpu: quantity, memory: quantity, 'ephemeral-storage': quantity })
  .partial();

const resources = z
  .strictObject({ requests: quantities.default({}), limits: quantities.default({}) })
  .transform((given, context) => {
    const requests: Record<string, string> = { ...DEFAULT_REQUESTS, ...given.requests };
    const limits = { memory: MEMORY_LIMIT, ...given.limits };
    if (amountOf(limits.memory) < amountOf(LEAST_MEMORY)) {
      const message = `must be at least ${LEAST_MEMORY}, or a burst of large reviews could kill the pod.`;
      context.addIssue({ code: 'custom', path: ['limits', 'memory'], message });
    }
    for (const [name, limit] of Object.entries(limits)) {
      if (amountOf(requests[name] ?? '0') <= amountOf(limit)) continue;
      const message = `is ${requests[name]}, which is above limits.${name} (${limit}). Set both.`;
      context.addIssue({ code: 'custom', path: ['requests', name], message });
    }
    return { requests, limits };
  });

/** A number needs quotes, because YAML reads 1.10 as 1.1. */
const text = z.union(
  [z.string(), z.boolean().transform(String)],
  'must be text. Put quotes around a number.',
);
const labelKey = z.string().regex(LABEL_KEY, 'is not a valid label or annotation key.');
const labelValue = text.pipe(z.string().regex(LABEL_VALUE, 'is not a valid label value.'));

const toleration = z
  .strictObject({
    key: labelKey.optional(),
    operator: z.enum(['Equal', 'Exists']).optional(),
    value: labelValue.optional(),
    effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
    tolerationSeconds: z.int().optional(),
  })
  .refine(({ key, operator }) => key || operator === 'Exists', 'needs a key, or `operator: Exists`.')
  .refine(({ value, operator }) => !value || operator !== 'Exists', 'takes no value with `operator: Exists`.')
  .refine(
    ({ tolerationSeconds, effect }) => tolerationSeconds === undefined || effect === 'NoExecute',
    'takes tolerationSeconds only with `effect: NoExecute`.',
  );

const keyReference = z.strictObject({ name: objectName, key: z.string(), optional: flag.optional() });
const valueFrom = z
  .strictObject({
    secretKeyRef: keyReference,
    configMapKeyRef: keyReference,
    fieldRef: z.strictObject({ fieldPath: z.string() }),
  })
  .partial()
  .refine((sources) => Object.keys(sources).length === 1, 'must have exactly one source.');

const env = z.array(
  z
    .strictObject({ name: z.string().trim().min(1), value: text.optional(), valueFrom: valueFrom.optional() })
    .refine(({ value, valueFrom }) => !(value && valueFrom), 'has both value and valueFrom.')
    .refine(({ name }) => !RESERVED_VARIABLES.includes(name), 'is set by the Deployment itself. Remove it.')
    .refine(
      ({ value = '' }) => !/^(\w+:\/\/)?[^\s/@:]*:[^\s/@]+@(?!sha\d+:)/.test(value),
      'holds a password, which would reach Git. Use `seal`, and valueFrom.secretKeyRef.',
    ),
);

export const podSettings = {
  resources: resources.prefault({}).describe('Merged over requests of 100m and 128Mi, and a limit of 320Mi.'),
  nodeSelector: z
    .record(labelKey, labelValue)
    .default({})
    .describe('Labels that a node must have, besides kubernetes.io/os: linux.'),
  tolerations: z.array(toleration).default([]).describe('The taints that the pods tolerate.'),
  env: env.default([]).describe('More environment variables, such as HTTPS_PROXY.'),
  serviceAccountAnnotations: z
    .record(labelKey, text)
    .default({})
    .describe("Annotations for the pods' ServiceAccount, such as a cloud role."),
  podLabels: z
    .record(
      labelKey.refine((key) => !(key in LABELS), 'selects the pods, and cannot be changed.'),
      labelValue,
    )
    .default({})
    .describe('More labels for the pods.'),
};

function amountOf(quantity: string): bigint {
  return parseQuantity(quantity)!.nanos;
}
