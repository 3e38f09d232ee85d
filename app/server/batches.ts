/**
 * Decides when each review starts. The small ones that arrived in one turn of the event loop go through each step
 * together, which halves the CPU time of each under load. One that comes alone waits for no other.
 */

/** Ordinary reviews are smaller than this. */
const SMALL_BYTES = 64 * 1024;
/** All the bodies of a batch are in memory, parsed, at once. */
const MAX_BATCH_BYTES = 256 * 1024;

interface Waiting {
  readonly bytes: number;
  readonly start: () => void;
}

const small: Waiting[] = [];
const large: Waiting[] = [];

export function schedule(bytes: number, start: () => void): void {
  const [queue, startNext] = bytes <= SMALL_BYTES ? [small, startBatch] : [large, startSmallestLarge];
  if (queue.push({ bytes, start }) === 1) setImmediate(startNext);
}

function startBatch(): void {
  let [count, bytes] = [0, 0];
  while (count < small.length && bytes < MAX_BATCH_BYTES) bytes += small[count++]!.bytes;
  for (const { start } of small.splice(0, count)) start();
  if (small.length > 0) setImmediate(startBatch);
}

/** One in each turn, so that a pile of large reviews holds up a smaller one for no longer than one of them takes. */
function startSmallestLarge(): void {
  large.sort((one, other) => other.bytes - one.bytes);
  large.pop()!.start();
  if (large.length > 0) setImmediate(startSmallestLarge);
}
