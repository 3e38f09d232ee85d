import * as z from 'zod';
import { listOf, readJson, stringMap } from '../../../app/values/json.ts';

test('a list is read only as far as its first wrong item', () => {
  const seen = [];
  const numbers = listOf(z.custom((value) => seen.push(value) && typeof value === 'number'));
  expect(readJson(numbers, '[1, "two", "three"]')).toBeUndefined();
  expect(seen).toEqual([1, 'two']);
  expect(['[1, 2]', '{}', 'null'].map((text) => readJson(numbers, text))).toEqual([
    [1, 2],
    undefined,
    undefined,
  ]);
});

test('a map of strings holds nothing else', () => {
  const texts = ['{"a": "b"}', '{"a": 1}', '["a"]', 'null'];
  expect(texts.map((text) => readJson(stringMap, text))).toEqual([
    { a: 'b' },
    undefined,
    undefined,
    undefined,
  ]);
});
