import { once } from 'node:events';
import { Agent } from 'node:https';
import { connect } from 'node:tls';
import { MAX_CONNECTIONS } from '../../app/server/connections.ts';
import { residentMiB } from '../bench/measure.ts';
import { memoryLimit, whyNoCgroup } from '../rig/cgroup.ts';
import { FLAWLESS } from '../rig/load.ts';
import { pod, reviewOf } from '../rig/objects.ts';
import { describeUnless, describeWith } from '../rig/suite.ts';
import { FAULT_TOOLS, startCluster } from './rig/cluster.ts';

const MiB = 1024 * 1024;
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

const list = (length, make) => `[${Array.from({ length }, (_, index) => make(index))}]`;

describeWith(FAULT_TOOLS, 'a replica with bad clients, while the API server calls it too', () => {
  let underLoad, stop, webhook, limitMiB, cgroup;
  beforeAll(async () => {
    let installed;
    ({ installed, limitMiB, underLoad, stop } = await startCluster({ replicas: 0 }));
    cgroup = whyNoCgroup ? undefined : memoryLimit(limitMiB);
    webhook = await installed.addReplica({ launcher: cgroup?.launcher });
  });
  afterAll(() => stop?.().finally(cgroup?.remove));
  afterEach(() => {
    if (process.platform === 'linux') expect(residentMiB(webhook.child.pid, 'VmHWM')).toBeLessThan(limitMiB);
  });

  /** Announces a body of `length` bytes, and sends only `sent` of them. */
  async function begin(length, sent = 3) {
    const socket = connect({ host: '127.0.0.1', port: webhook.port, ca: webhook.tls.ca }).on(
      'error',
      () => {},
    );
    await once(socket, 'secureConnect');
    socket.write(
      `POST /validate HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: ${length}\r\n\r\n${' '.repeat(sent)}`,
    );
    return socket;
  }
  /** On a connection of its own. It is kept alive, as the API server's are: closing it would cut off an early refusal. */
  function post(path, body) {
    const agent = new Agent({ keepAlive: true });
    return webhook.request(path, { body, agent }).finally(() => agent.destroy());
  }
  const withSpec = (json) =>
    JSON.stringify(reviewOf(pod('evil.test/web', { more: 'HERE' }, { labels: { logs: 'ship' } }))).replace(
      '"HERE"',
      json,
    );

  test('slow clients and dropped connections delay no other call', async () => {
    const tally = await underLoad('Slow clients and dropped connections', async (more) => {
      const slow = await times(100, (index) => begin(index % 10 ? 5000 : 7 * MiB));
      await times(100, async (index) => (await begin(index % 2 ? 5000 : 7 * MiB)).destroy());
      await more();
      expect((await post('/validate', withSpec(`"${'x'.repeat(6 * MiB)}"`))).status).toBe(200);
      for (const socket of slow) socket.destroy();
    });
    expect(tally).toMatchObject(FLAWLESS);
  });

  test('deep nesting gets a verdict or a refusal', async () => {
    const tally = await underLoad('Deep nesting', async () => {
      const nested = (depth) => withSpec('['.repeat(depth) + ']'.repeat(depth));
      expect((await post('/validate', nested(290_000))).json().response.allowed).toBe(false);
      expect((await post('/mutate', nested(290_000))).status).toBe(200);
      expect((await post('/mutate', nested(3 * MiB))).status).toBe(413);
    });
    expect(tally).toMatchObject(FLAWLESS);
  });

  test.each([
    ['one string', () => `"${'x'.repeat(7 * MiB - 2000)}"`],
    ['small objects', () => list(145_000, (index) => `{"name":"${String(index).padEnd(37, 'x')}"}`)],
    [
      'distinct keys',
      () => `{${list(295_000, (index) => `"${String(index).padEnd(17, 'k')}":1.5`).slice(1, -1)}}`,
    ],
    ['too many values', () => list(2_000_000, () => '{}')],
  ])('32 bodies of 7 MiB of %s at once fit in the memory limit', async (title, filler) => {
    const body = Buffer.from(withSpec(filler()));
    const tally = await underLoad(`7 MiB of ${title}`, async () => {
      const answers = await times(32, () => post('/validate', body));
      for (const { status, text } of answers)
        expect(`${status} ${text}`).toMatch(/^200 .*"allowed":false|^429 Too many|^413 The body/);
    });
    expect(tally).toMatchObject(FLAWLESS);
  });

  test('more stalled connections than the limit, beside large bodies, fit in it too', async () => {
    const body = Buffer.from(withSpec(list(145_000, () => '{}')));
    const tally = await underLoad('Stalled connections', async () => {
      const stalled = [];
      while (stalled.length <= MAX_CONNECTIONS)
        stalled.push(...(await times(50, () => begin(7 * MiB, 60_000))));
      const answers = await times(8, () => post('/validate', body));
      expect(answers.map(({ status }) => status)).toContain(200);
      for (const socket of stalled) socket.destroy();
    });
    expect(tally).toMatchObject(FLAWLESS);
  });

  describeUnless(whyNoCgroup, "the pod's memory limit", () => {
    test('was in force all along, and never reached', () => {
      // The cgroup is not charged for the pages of Node's binary that another process read first.
      const [charged, resident] = [cgroup.peakMiB(), residentMiB(webhook.child.pid, 'VmHWM')];
      process.stderr.write(`Peak MiB: ${Math.round(charged)} charged, ${Math.round(resident)} resident\n`);
      expect(charged).toBeGreaterThan(resident / 2);
      expect(charged).toBeLessThan(limitMiB);
    });
  });
});
