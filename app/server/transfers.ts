/**
 * Limits the memory held by request bodies that are not yet parsed, and by answers that are not yet sent. It counts the
 * bytes in memory and not a declared Content-Length. Over the limit it aborts a transfer instead of queueing, so an
 * idle or slow caller cannot delay another.
 */

/** Room for two bodies of the largest size, and many ordinary ones. */
const MAX_BYTES = 16 * 1024 * 1024;

const transfers = new Set<Transfer>();
let totalBytes = 0;

export class Transfer {
  readonly #started = performance.now();
  #abort?: () => void;
  #bytes = 0;

  /** `abort` is called if this transfer must make room for others. It has to let go of the data. */
  constructor(abort: () => void) {
    this.#abort = abort;
    transfers.add(this);
  }

  /** Counts more bytes. While the total is over the limit, the transfer with the largest bytes × age is aborted. */
  add(bytes: number): void {
    if (!transfers.has(this)) return;
    this.#bytes += bytes;
    totalBytes += bytes;
    while (totalBytes > MAX_BYTES) {
      const now = performance.now();
      const burden = (transfer: Transfer): number => transfer.#bytes * (now - transfer.#started);
      const worst = [...transfers].reduce((one, other) => (burden(other) > burden(one) ? other : one));
      worst.#abort?.();
      worst.end();
    }
  }

  end(): void {
    if (transfers.delete(this)) totalBytes -= this.#bytes;
    // A Set's discarded tables hold their items until a full garbage collection. Through this function, every request
    // would then reach the old generation, which costs a quarter more CPU.
    this.#abort = undefined;
  }
}
