/** The JSON Schema from which editors complete clusters/NAME.yaml. */
import type * as z from 'zod';
import { policySchema } from '../app/policy/policy.ts';
import { mapValues } from '../app/values/map-values.ts';
import { jsonSchemaOf } from '../app/yaml/problems.ts';
import { settingsSchema } from './settings.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

export function clusterJsonSchema(): JsonSchema {
  const section = (schema: z.ZodType, base: string): JsonSchema => ({
    description: `Merged over ${base}.`,
    anyOf: [partial({ ...jsonSchemaOf(schema), $schema: undefined }), { type: 'null' }],
  });
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    type: 'object',
    properties: {
      policy: section(policySchema, 'policy.yaml'),
      settings: section(settingsSchema, 'infra/settings.yaml'),
    },
    additionalProperties: false,
  };
}

/** The base may supply any key of a map. A list's items are never merged, so they keep their required keys. */
function partial<Node>(node: Node): Node {
  if (typeof node !== 'object' || node === null) return node;
  const { properties, additionalProperties, anyOf } = node as JsonSchema;
  return {
    ...node,
    required: undefined,
    default: undefined,
    properties: properties && mapValues(properties, partial),
    additionalProperties: partial(additionalProperties),
    anyOf: anyOf?.map(partial),
  };
}
