/** Turns schema errors into messages that follow a field's name, as in "images.mode must be one of ...". */
import * as z from 'zod';
import { quote } from '../messages/errors.ts';
import type { FieldPath } from '../messages/field-path.ts';
import { nearestName } from '../messages/nearest.ts';

export interface Problem {
  readonly path: FieldPath;
  readonly message: string;
}

const EXPECTED: Readonly<Record<string, string>> = {
  array: 'a list, as in [first, second]',
  object: 'a set of "key: value" lines',
  record: 'a set of "key: value" lines',
  string: 'text; put quotes around a number or a word like true',
  int: 'a whole number',
  number: 'a number',
};

export const explainIssue: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'is missing.';
      if (issue.input === null) return 'is blank. Fill it in, or remove it.';
      return `must be ${EXPECTED[issue.expected] ?? issue.expected}.`;
    case 'invalid_value':
      return `must be one of: ${issue.values.join(', ')}.`;
    case 'invalid_key':
      return issue.issues[0]?.message;
    case 'too_small':
      return issue.origin === 'number' ? `must be at least ${issue.minimum}.` : 'must not be empty.';
    case 'too_big':
      return issue.origin === 'number' ? `must be at most ${issue.maximum}.` : undefined;
    default:
      return undefined;
  }
};

export function problemsIn(error: z.ZodError, schema: z.ZodType): Problem[] {
  const unknown = error.issues.filter((issue) => issue.code === 'unrecognized_keys');
  // A misspelt key also makes the right one look missing, so it is reported alone.
  if (unknown.length === 0) return error.issues;
  const outline = jsonSchemaOf(schema);
  return unknown.flatMap(({ path, keys }) =>
    keys.map((key) => ({
      path: [...path, key],
      message: `is not a known key.${adviceOn(key, outline, path)}`,
    })),
  );
}

export function jsonSchemaOf(schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  return z.toJSONSchema(schema, { io: 'input', target: 'draft-7', unrepresentable: 'any' });
}

function adviceOn(key: string, outline: z.core.JSONSchema.JSONSchema, path: FieldPath): string {
  const siblings = Object.entries(nodeAt(outline, path)?.properties ?? {});
  const parent = siblings.find(([, node]) => nodeAt(node, [])?.properties?.[key]);
  if (parent) return ` It belongs under ${quote(parent[0])}: indent it.`;
  const names = siblings.map(([name]) => name);
  if (names.length === 0) return '';
  const nearest = nearestName(key, names);
  return nearest ? ` Did you mean ${quote(nearest)}?` : ` The keys here are ${names.join(', ')}.`;
}

function nodeAt(node: unknown, path: FieldPath): z.core.JSONSchema.JSONSchema | undefined {
  if (typeof node !== 'object' || node === null) return undefined;
  const schema = node as z.core.JSONSchema.JSONSchema;
  if (schema.anyOf)
    return schema.anyOf.map((option) => nodeAt(option, path)).find((found) => found?.properties);
  const [key, ...rest] = path;
  if (key === undefined) return schema;
  return nodeAt(schema.properties?.[String(key)] ?? schema.items ?? schema.additionalProperties, rest);
}
