import { setTimeout as sleep } from 'node:timers/promises';
import { median, residentMiB } from '../bench/measure.ts';
import { FLAWLESS } from '../rig/load.ts';
import { putSource } from '../rig/pull-secrets.ts';
import { CLUSTER_TOOLS, describeWith } from '../rig/suite.ts';
import { startCluster, underLoad } from './traffic.ts';

const MINUTES = Number(process.env.SOAK_MINUTES ?? 20);
/** From the second quarter to the last. The first is spent warming up. */
const FLAT_MIB = 3;

describeWith(CLUSTER_TOOLS, `a soak of ${MINUTES} minutes`, () => {
  test(
    'leaves memory flat',
    async () => {
      const { api, installed, stop } = await startCluster();
      const samples = installed.webhooks.map(() => []);
      async function soak() {
        for (let tick = 0; tick < MINUTES * 12; tick++) {
          await putSource(api, 'acme-registry', `password-${tick}`);
          await sleep(5000);
          installed.webhooks.forEach(({ child }, index) => samples[index].push(residentMiB(child.pid)));
        }
      }
      try {
        expect(await underLoad(api, 'The soak', soak)).toMatchObject(FLAWLESS);
        for (const all of samples) {
          const quarters = [0, 1, 2, 3].map((index) =>
            median(all.slice((index * all.length) / 4, ((index + 1) * all.length) / 4)),
          );
          process.stderr.write(
            `Resident MiB by quarter: ${quarters.map((value) => value.toFixed(1)).join(', ')}\n`,
          );
          expect(quarters[3] - quarters[1]).toBeLessThan(FLAT_MIB);
        }
      } finally {
        await stop();
      }
    },
    (MINUTES + 3) * 60_000,
  );
});
