/** A memory limit that the kernel enforces, as it does a pod's. */
import { existsSync, mkdtempSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';

const HIERARCHY = '/sys/fs/cgroup/memory';

/** Completes "It ...". */
export const whyNoCgroup = (process.getuid?.() !== 0 || !existsSync(HIERARCHY)) && 'needs root and cgroup v1';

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
