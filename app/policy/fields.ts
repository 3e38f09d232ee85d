/** The kinds of value that several sections of policy.yaml and settings.yaml share. */
import * as z from 'zod';
import { parsePattern } from '../images/parse-pattern.ts';
import { PatternSet, type Pattern } from '../images/pattern.ts';
import { HOST, normalHost } from '../images/reference.ts';
import { DNS_LABEL } from '../kubernetes/names.ts';

export const patternWithVariables = z.string().transform((text, context) => {
  const parsed = parsePattern(text);
  if (!('malformed' in parsed)) return parsed;
  context.addIssue({ code: 'custom', message: parsed.malformed });
  return z.NEVER;
});

export const patternWithVersion = patternWithVariables.refine(
  ({ tail }) => !tail,
  'has a variable, which only the lists under images.namespaces take.',
);

export const pattern = patternWithVersion.refine(
  ({ version }) => !version,
  'has a tag or a digest, which only allow, deny and exceptions take. Without it, the pattern covers them all.',
);

export function setOf(item: z.ZodType<Pattern, string>): z.ZodType<PatternSet, string[]> {
  return z.array(item).transform((patterns) => new PatternSet(patterns));
}

export const patternSet = setOf(pattern);

export const registryHost = z
  .string()
  .trim()
  .refine((text) => HOST.test(text), 'must be a registry host, such as gcr.io or localhost:5000.')
  .transform(normalHost);

export const namespaceName = z
  .string()
  .trim()
  .regex(
    DNS_LABEL,
    'must be one namespace name: up to 63 lower-case letters, digits and "-", with no wildcard.',
  );

export const objectName = z
  .string()
  .trim()
  .regex(
    /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
    'must be a Kubernetes name: lower-case letters, digits, "-" and ".".',
  );

/** People who write Kubernetes YAML also spell these `yes` and `off`. */
export const flag = z.union([z.boolean(), z.stringbool()], 'must be true or false.');

export const DAY_MS = 86_400_000;
const UNITS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };
const DURATION = 'must be a duration with a unit, such as 90s, 5m or 1h30m.';

/** In milliseconds. */
export const duration = z
  .string(DURATION)
  .regex(/^(\d+[smhd])+$/, DURATION)
  .transform((text) =>
    [...text.matchAll(/(\d+)(\w)/g)].reduce((sum, [, count, unit]) => sum + Number(count) * UNITS[unit!]!, 0),
  );
