/** Each kubeconfig is given to the real kubectl and to our client, and the API server says who it took each for. */
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect as connectTcp } from 'node:net';
import { pipeline } from 'node:stream';
import { build } from 'esbuild';
import { BUNDLE } from '../../../scripts/bundle.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { ROOT, eventually, run, start, temporaryFolder } from '../../rig/processes.ts';
import { CLUSTER_TOOLS, describeWith } from '../../rig/suite.ts';

const V1 = 'client.authentication.k8s.io/v1';
const REVIEWS = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const WHO_AM_I = `
import { connect, readBody } from './app/cluster/api/client.ts';
try {
  const cluster = connect();
  const ask = async () => readBody(await cluster.open('POST', '${REVIEWS}', { body: '{}' }));
  console.log((await Promise.all([ask(), ask()]))[0]);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}`;

describeWith([...CLUSTER_TOOLS, 'script'], 'a kubeconfig, beside kubectl', () => {
  let api, proxy, tunnels;
  const folder = temporaryFolder();
  const KUBECONFIG = folder.file('kube/config');
  const write = (name, text) => writeFileSync(folder.file(`kube/${name}`), text, { mode: 0o700 });
  const read = (name) => readFileSync(folder.file(`kube/${name}`), 'utf8');
  const clients = {
    kubectl: ['kubectl', ['create', '--raw', REVIEWS, '-f', folder.file('review.json')]],
    ours: [process.execPath, [folder.file('whoami.mjs')]],
  };
  const options = (env = {}) => ({
    cwd: folder.path,
    env: { KUBECONFIG, HTTPS_PROXY: '', https_proxy: '', NO_PROXY: '', no_proxy: '', ...env },
  });

  function configure(user, cluster = {}) {
    const config = {
      clusters: [{ name: 'c', cluster: { server: api.url, 'certificate-authority': 'ca.crt', ...cluster } }],
      users: [{ name: 'u', user }],
      contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
      'current-context': 'x',
    };
    write('config', JSON.stringify(config));
  }
  function plugin(script, more = {}) {
    const credential = { apiVersion: V1, kind: 'ExecCredential', status: { token: api.tokens.ada } };
    write('plugin', `#!/bin/sh\ncd "$(dirname "$0")"\n${script}\necho '${JSON.stringify(credential)}'\n`);
    return { exec: { apiVersion: V1, command: './plugin', interactiveMode: 'IfAvailable', ...more } };
  }
  async function whoAmI(client, env = {}) {
    const { code, stdout, stderr } = await run(...client, options(env));
    if (code !== 0) throw new Error(stderr);
    return JSON.parse(stdout).status.userInfo;
  }
  /** Resolves to what `observe` gives for ours, which must be what it gives for kubectl. */
  async function agreed(observe = whoAmI) {
    const expected = await observe(clients.kubectl);
    expect(await observe(clients.ours)).toEqual(expected);
    return expected;
  }

  beforeAll(async () => {
    const stdin = { contents: WHO_AM_I, resolveDir: ROOT };
    [api] = await Promise.all([
      startApiServer({ users: { ada: [], bob: [] } }),
      build({ ...BUNDLE, stdin, splitting: false, outfile: folder.file('whoami.mjs') }),
    ]);
    mkdirSync(folder.file('kube'));
    write('ca.crt', api.ca);
    writeFileSync(folder.file('review.json'), '{}');
    proxy = createServer().on('connect', ({ url }, socket) => {
      tunnels.add(url);
      const upstream = connectTcp(Number(new URL(api.url).port), '127.0.0.1');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, upstream, socket, () => {});
      // The API server may close first. The client's last bytes would then stay unread, and keep its socket open.
      upstream.on('close', () => socket.destroy());
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
  });
  afterAll(async () => {
    proxy?.close();
    await api?.stop();
    folder.remove();
  });

  test('tokenFile is relative to the kubeconfig, is trimmed, and wins over token', async () => {
    write('token', `${api.tokens.ada}\n`);
    for (const user of [{ tokenFile: 'token' }, { tokenFile: 'token', token: api.tokens.bob }]) {
      configure(user);
      expect(await agreed()).toMatchObject({ username: 'ada' });
    }
  });

  test('impersonates a user with groups, a uid and extras', async () => {
    const extra = { 'acme.example/reason': ['on call', 'SEC-1'] };
    configure({
      token: api.tokens.admin,
      as: 'eve',
      'as-groups': ['a', 'b,c'],
      'as-uid': '7',
      'as-user-extra': extra,
    });
    expect(await agreed()).toEqual({
      username: 'eve',
      uid: '7',
      groups: ['a', 'b,c', 'system:authenticated'],
      extra,
    });
  });

  test('runs a relative command once, with its args, env and KUBERNETES_EXEC_INFO', async () => {
    const more = { args: ['a b'], env: [{ name: 'REGION', value: 'eu' }], provideClusterInfo: true };
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'prod' } }];
    configure(plugin('echo "$1 $REGION" >> runs; echo "$KUBERNETES_EXEC_INFO" > info', more), { extensions });
    const seen = await agreed(async (client) => {
      write('runs', '');
      return { ...(await whoAmI(client)), runs: read('runs'), info: JSON.parse(read('info')) };
    });
    const spec = { interactive: false, cluster: { server: api.url, config: { audience: 'prod' } } };
    expect(seen).toMatchObject({ username: 'ada', runs: 'a b eu\n', info: { apiVersion: V1, spec } });
  });

  test("shows a device login's prompt while the plugin waits", async () => {
    configure(plugin('echo "Enter WXYZ in your browser" >&2; until [ -e approved ]; do sleep 0.05; done'));
    for (const client of Object.values(clients)) {
      const login = start(...client, options());
      await eventually(() => expect(login.seen.stderr).toContain('Enter WXYZ')).finally(() =>
        write('approved', ''),
      );
      expect(await login.exited).toBe(0);
      rmSync(folder.file('kube/approved'));
    }
  });

  test('hands the terminal to a plugin that asks for a password, and says so if there is none', async () => {
    configure(plugin('read -r typed; echo "$typed" > typed', { interactiveMode: 'Always' }));
    for (const client of Object.values(clients)) {
      write('typed', '');
      const command = client.flat().map((word) => `'${word}'`);
      const { stdout } = await run('script', ['-qc', command.join(' '), '/dev/null'], {
        ...options(),
        input: 'sesame\n',
      });
      expect([read('typed'), stdout]).toEqual(['sesame\n', expect.stringContaining('"username":"ada"')]);
      await expect(whoAmI(client)).rejects.toThrow(/terminal/);
    }
  });

  test('runs no plugin for a user with a token', async () => {
    configure({ ...plugin('exit 1'), token: api.tokens.bob });
    expect(await agreed()).toMatchObject({ username: 'bob' });
  });

  test('shows why a plugin failed, and how to install one that is missing', async () => {
    const missing = { command: 'no-such-login-plugin', installHint: 'Install it with brew.' };
    for (const [script, more, message] of [
      ['echo "Session expired" >&2; exit 3', {}, /Session expired.*failed with.* 3/s],
      ['', missing, /no-such-login-plugin.*Install it with brew\./s],
    ]) {
      configure(plugin(script, more));
      for (const client of Object.values(clients)) await expect(whoAmI(client)).rejects.toThrow(message);
    }
  });

  // 0.0.0.0 reaches the API server on loopback, and is not among the addresses that never use a proxy.
  test.each([
    ['0.0.0.0', '', true],
    ['0.0.0.0', 'other.example,0.0.0.0/8', false],
    ['127.0.0.1', '', false],
  ])('with HTTPS_PROXY, a call to %s under NO_PROXY=%j is proxied: %s', async (host, NO_PROXY, proxied) => {
    const address = `${host}:${new URL(api.url).port}`;
    configure({ token: api.tokens.ada }, { server: `https://${address}`, 'tls-server-name': 'localhost' });
    const seen = await agreed(async (client) => {
      tunnels = new Set();
      const { username } = await whoAmI(client, {
        HTTPS_PROXY: `127.0.0.1:${proxy.address().port}`,
        NO_PROXY,
      });
      return { username, tunnels: [...tunnels] };
    });
    expect(seen).toEqual({ username: 'ada', tunnels: proxied ? [address] : [] });
  });
});
