import { FLAWLESS } from '../rig/load.ts';
import { reviewOf } from '../rig/objects.ts';
import { eventually } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';
import { REGISTRIES } from '../rig/clouds.ts';
import { FAULT_TOOLS, startCluster } from './rig/cluster.ts';

const deniedWith = (denial, cases) => cases.map((one) => ({ ...one, kind: 'violating', denial }));

describeWith(FAULT_TOOLS, 'what the replicas look up is down', () => {
  let installed, registries, traffic, underLoad, stop;
  beforeAll(async () => ({ installed, registries, traffic, underLoad, stop } = await startCluster()));
  afterAll(() => stop?.());

  /** Waits until every replica's answer to each case has these words. The API server might call only one replica. */
  async function untilAllSay(words, cases) {
    for (const webhook of installed.webhooks) {
      for (const { make } of cases) {
        await eventually(async () => {
          expect(JSON.stringify(await webhook.review('/mutate', reviewOf(make(0))))).toContain(words);
        });
      }
    }
  }
  /** Changes some groups of the traffic, and expects the right verdict for all of it. */
  async function expectUnderLoad(title, groups = {}) {
    const changedMix = Object.values({ ...traffic, ...groups }).flat();
    expect(await underLoad(title, (more) => more(200), { mix: changedMix })).toMatchObject(FLAWLESS);
  }

  test('a registry answers 503: images that were verified before get in, new ones do not, and it recovers', async () => {
    const { front } = registries;
    const { intercept } = front;
    await untilAllSay('"allowed":true', traffic.knownImages);
    front.intercept = (request, response) => response.writeHead(503).end();
    try {
      await untilAllSay('from the cache', traffic.knownImages);
      await expectUnderLoad('A registry is down', {
        knownImages: traffic.knownImages.map((one) => ({ ...one, warning: 'from the cache' })),
        newImages: deniedWith('answered 503', traffic.newImages),
      });
    } finally {
      front.intercept = intercept;
    }
    // A failure is cached for a few seconds.
    await untilAllSay(
      'on the deny list',
      traffic.newImages.filter(({ denial }) => denial === 'on the deny list'),
    );
    await expectUnderLoad('The registry is back');
  });

  test("the clouds give no logins: only their registries' images are denied, and it recovers", async () => {
    const { clouds } = registries;
    const givesLogins = ({ host, path }) =>
      !Object.values(REGISTRIES).includes(host) || path === '/oauth2/exchange';
    clouds.intercept = (call) => (givesLogins(call) ? [503] : undefined);
    try {
      await untilAllSay('needs a login', traffic.cloudImages);
      await expectUnderLoad('The clouds are down', {
        cloudImages: deniedWith('needs a login', traffic.cloudImages),
      });
    } finally {
      clouds.intercept = undefined;
    }
    await untilAllSay('"allowed":true', traffic.cloudImages);
    await expectUnderLoad('The clouds are back');
  });
});
