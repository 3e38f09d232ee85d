import * as z from 'zod';
import { isFields } from './fields.ts';

/** Returns undefined for text that is not JSON of that shape. The parser's error would quote the text, which may be secret. */
export function readJson<T>(schema: z.ZodType<T>, text: Buffer | string): T | undefined {
  try {
    return schema.parse(JSON.parse(text.toString()));
  } catch {
    return undefined;
  }
}

/**
 * Like `z.array`, but it stops at the first wrong item. Use it for what a registry sends: zod describes every wrong
 * item, and a manifest full of them would fill the heap.
 */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.custom<unknown[]>(Array.isArray).transform((values, context) => {
    const items: T[] = [];
    for (const value of values) {
      const result = item.safeParse(value);
      if (!result.success) {
        context.addIssue({ code: 'custom' });
        return z.NEVER;
      }
      items.push(result.data);
    }
    return items;
  });
}

/** Like `z.record` of strings, but it stops at the first wrong value, as `listOf` does. */
export const stringMap = z.custom<Record<string, string>>(
  (value) => isFields(value) && Object.values(value).every((text) => typeof text === 'string'),
);
