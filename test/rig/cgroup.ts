/** A memory limit that the kernel enforces, as it does a pod's. */
import { accessSync, constants, mkdtempSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';

const HIERARCHY = '/sys/fs/cgroup/memory';

/** Completes "It ...". */
export const whyNoCgroup = !canWrite(`${HIERARCHY}/cgroup.procs`) && 'needs root and cgroup v1';

/** The user id would not tell: in a user namespace, anyone is root. */
function canWrite(file: string): boolean {
  try {
    accessSync(file, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

export function memoryLimit(mebibytes: number) {
  // Below our own cgroup, so that its limits still hold.
  const [, own] = /:memory:(.*)/.exec(readFileSync('/proc/self/cgroup', 'utf8'));
  const group = mkdtempSync(`${HIERARCHY}${own}/admission-registry-`);
  writeFileSync(`${group}/memory.limit_in_bytes`, `${mebibytes}M`);
  writeFileSync(`${group}/memory.swappiness`, '0');
  return {
    /** Put before a command, it runs that under the limit. */
    launcher: ['sh', '-c', 'echo $$ >"$0" && exec "$@"', `${group}/cgroup.procs`],
    peakMiB: () => Number(readFileSync(`${group}/memory.max_usage_in_bytes`, 'utf8')) / 2 ** 20,
    /** Call it once the command has ended. */
    remove: () => rmdirSync(group),
  };
}
