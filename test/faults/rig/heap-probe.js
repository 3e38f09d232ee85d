/** Loaded into a replica by the soak. On SIGUSR2 it collects all garbage and prints what is still in use. */
import { getHeapCodeStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

process.on('SIGUSR2', () => {
  // Twice, because buffers are freed in the background and count until the next collection.
  collectGarbage();
  collectGarbage();
  const { heapUsed, external } = process.memoryUsage();
  // V8 goes on compiling for many minutes, which is no leak.
  const code = getHeapCodeStatistics().code_and_metadata_size;
  process.stderr.write(`live bytes: ${heapUsed + external - code}\n`);
});
