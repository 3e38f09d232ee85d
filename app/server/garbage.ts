/** A full collection stops us for about 13 ms. */
const INTERVAL_MS = 60_000;

/**
 * V8 collects its old generation only once that has grown by 8 MiB, which takes a quiet webhook many minutes
 * and looks like a leak. This needs `--expose-gc`, which the image sets.
 */
export function collectRegularly(signal: AbortSignal): void {
  const timer = setInterval(() => globalThis.gc?.(), INTERVAL_MS).unref();
  signal.addEventListener('abort', () => clearInterval(timer));
}
