/** `npm run test:faults [-- JEST ARGUMENTS]`: runs the fault suites in a network namespace with no route out. */
import { spawnSync } from 'node:child_process';
import { CLOUD_HOSTS } from '../rig/clouds.ts';
import { NETWORK_TOOLS, runInPrivateNetwork, withoutPrivateNetwork } from '../rig/private-network.ts';
import { installTools, missingTools } from '../rig/tools.ts';

const obstacle = missingTools(NETWORK_TOOLS) ?? withoutPrivateNetwork();
if (obstacle) {
  console.error(`The fault test ${obstacle}.`);
  process.exit(2);
}
installTools();

const args = process.argv.slice(2);
const jest = ['test', '--', '--verbose'];
const codes = [
  runInPrivateNetwork(CLOUD_HOSTS, ['npm', ...jest, '--config=test/faults/jest.config.js', ...args]),
];
// The node needs the real root user, and makes its own network namespace.
if (args.length === 0) {
  codes.push(spawnSync('npm', [...jest, 'test/node/faults.test.ts'], { stdio: 'inherit' }).status ?? 1);
}
process.exit(Math.max(...codes));
