/**
 * A network namespace with no route out, for programs that would call a public service or a metadata address. Inside
 * it, the given names resolve to loopback.
 */
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readlinkSync, writeFileSync } from 'node:fs';
import { temporaryFolder } from './processes.ts';
import { PATH } from './tools.ts';

export const NETWORK_TOOLS = ['unshare', 'nsenter', 'ip'];
/** A second address of the namespace's own, for what treats loopback specially. It is reserved for documentation. */
export const OTHER_ADDRESS = '192.0.2.1';

const NAMESPACES = ['--user', '--map-root-user', '--net', '--mount'];
const SET_UP = `ip link set lo up && ip address add ${OTHER_ADDRESS}/32 dev lo && mount --bind "$0/hosts" /etc/hosts &&
  mount --bind "$0/resolv.conf" /etc/resolv.conf && exec "$@"`;
const READ_ONLY = ['sh', '-c', 'mount -o remount,bind,ro / && exec "$@"', 'sh'];
/** Listens on each port that it is sent, and passes the socket back. It ends with its parent. */
const HOLDER = `process.on('message', (port) => {
  const server = require('net').createServer().listen(port, '0.0.0.0', () => process.send(port, server, () => server.close()));
});
process.send('ready');`;

/** Why `startPrivateNetwork` cannot work here, if it cannot. */
export function withoutPrivateNetwork(): string | undefined {
  return spawnSync('unshare', [...NAMESPACES, 'true']).status === 0
    ? undefined
    : 'needs Linux user namespaces';
}

/** The arguments of `unshare` that go before a command. */
function namespaceWith(names: string[], folder) {
  writeFileSync(folder.file('hosts'), ['localhost', ...names].map((name) => `127.0.0.1 ${name}\n`).join(''));
  writeFileSync(folder.file('resolv.conf'), 'nameserver 127.0.0.1\n');
  return [...NAMESPACES, 'sh', '-c', SET_UP, folder.path];
}

const currentNetwork = () => readlinkSync('/proc/self/ns/net');

/** Runs a command inside, with all that it starts, and returns its exit code. It gets no proxy and no cloud account. */
export function runInPrivateNetwork(names: string[], command: string[]): number {
  const folder = temporaryFolder();
  const own = Object.entries(process.env).filter(([name]) => !/^(AWS|AZURE|GOOGLE)_|_proxy$/i.test(name));
  const env = { ...Object.fromEntries(own), PATH, KUBECONFIG: '/dev/null', OUTER_NETWORK: currentNetwork() };
  const { status } = spawnSync('unshare', [...namespaceWith(names, folder), ...command], {
    env,
    stdio: 'inherit',
  });
  folder.remove();
  return status ?? 1;
}

/** Whether `runInPrivateNetwork` started this process. */
export function isInPrivateNetwork(): boolean {
  const { OUTER_NETWORK } = process.env;
  return OUTER_NETWORK !== undefined && OUTER_NETWORK !== currentNetwork();
}

/** For a test that stays outside. The root file system is read-only inside, as in the pod. */
export async function startPrivateNetwork(names: string[]) {
  const folder = temporaryFolder();
  const holder = spawn(
    'unshare',
    [...namespaceWith(names, folder), ...READ_ONLY, process.execPath, '-e', HOLDER],
    {
      env: { PATH },
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    },
  );
  const exited = once(holder, 'exit');
  await Promise.race([
    once(holder, 'message'),
    exited.then(() => Promise.reject(new Error('No namespace was made.'))),
  ]);

  return {
    folder,
    /** Makes a server of the test's own process listen inside. Call it for one server at a time. */
    async listen(server, port) {
      holder.send(port);
      const [, socket] = await once(holder, 'message');
      await once(server.listen(socket), 'listening');
    },
    /** The words to put before a command, so that it runs inside with these variables and no others. */
    launcher(env = {}) {
      const enter = `exec nsenter --target ${holder.pid} --user --net --mount --preserve-credentials env -i -C "$PWD" "$@"`;
      const variables = Object.entries({ PATH, HOME: folder.path, KUBECONFIG: '/dev/null', ...env });
      return ['sh', '-c', enter, 'sh', ...variables.map(([name, value]) => `${name}=${value}`)];
    },
    async stop() {
      holder.kill('SIGKILL');
      await exited;
      folder.remove();
    },
  };
}
