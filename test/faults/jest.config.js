import base from '../../jest.config.js';

/** One at a time, with the suites that `npm test` leaves out. */
export default {
  ...base,
  rootDir: '../..',
  testMatch: ['<rootDir>/test/faults/*.ts'],
  testPathIgnorePatterns: ['/main.ts$'],
  globals: { FUZZED_REVIEWS: 100_000 },
  maxWorkers: 1,
};
