import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

const IO = ['node:fs*', 'node:fs/*', 'node:http*', 'node:net', 'node:child_process', 'express'];

/** Imports run one way. Each folder names the folders, and the I/O modules, that it may not reach. */
function forbid(folder, folders, modules = []) {
  const patterns = [
    { regex: `^(\\.\\./)+(app/)?(${[...folders, 'test'].join('|')})/`, message: 'See docs/architecture.md.' },
    ...(modules.length > 0 ? [{ group: modules, message: 'A rule does no I/O: pass it in.' }] : []),
  ];
  return { files: [`${folder}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

export default defineConfig(
  { ignores: ['dist/', 'coverage/'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['{app,cli,infra,scripts}/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
    },
  },
  { files: ['test/**'], extends: [ts.configs.recommended], languageOptions: { globals: globals.jest } },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  forbid('app/policy', ['rules', 'server', 'cluster', 'registry', 'infra', 'cli']),
  forbid('app/rules', ['server', 'cluster', 'registry', 'infra', 'cli'], IO),
  forbid('app/cluster', ['server', 'infra', 'cli']),
  forbid('app/registry', ['server', 'infra', 'cli']),
  forbid('app/server', ['infra', 'cli']),
  forbid('infra', ['server', 'cluster', 'registry', 'cli']),
  forbid('cli', []),
);
