/** Reads a JSON body within fixed memory. `express.json()` has no shared budget, and costs a quarter more CPU. */
import type { IncomingMessage } from 'node:http';
import { inNextBatch } from './batches.ts';
import { HttpError } from './http-error.ts';
import { MemoryBudget } from './memory-budget.ts';

const MiB = 1024 * 1024;
/** A review holds up to two objects of 3 MiB. */
const MAX_BYTES = 7 * MiB;
/** Ordinary reviews are smaller than this, and never wait behind large ones. */
const SMALL_BYTES = 64 * 1024;
/** Parsed, each takes up to 100 bytes of heap. Two objects of the 1.5 MB that etcd stores hold fewer. */
const MAX_VALUES = 300_000;

const largeBodies = new MemoryBudget(2 * MAX_BYTES);

/** Calls `use` with the parsed body. A large body holds its share of memory until `use` has finished. */
export async function withJsonBody<T>(
  request: IncomingMessage,
  parseJson: (text: string) => unknown,
  use: (body: unknown) => Promise<T>,
): Promise<T> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new HttpError(415, 'Send an AdmissionReview with Content-Type: application/json.');
  }
  const declared = Number(request.headers['content-length'] ?? NaN);
  if (declared > MAX_BYTES) throw tooLarge();
  if (declared <= SMALL_BYTES) return use(parse(await receive(request), parseJson));

  const release = await largeBodies.reserve(declared || MAX_BYTES);
  try {
    return await use(parse(await receive(request), parseJson));
  } finally {
    release();
  }
}

function receive(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const dropped = (): void => reject(new HttpError(400, 'The connection closed before the body ended.'));
    if (request.destroyed) return dropped();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_BYTES) chunks.push(chunk);
      else if (chunks.splice(0).length > 0) reject(tooLarge());
    });
    request.on('end', () => {
      const body = chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks.splice(0));
      if (size <= SMALL_BYTES) inNextBatch(size, () => resolve(body));
      else resolve(body);
    });
    request.on('error', dropped);
  });
}

function parse(bytes: Buffer, parseJson: (text: string) => unknown): unknown {
  if (bytes.length === 0) throw new HttpError(400, 'The body is empty. Send an AdmissionReview.');
  const text = bytes.toString();
  if (text.length > MAX_VALUES && countValues(text) > MAX_VALUES) {
    throw new HttpError(413, `The body holds more than ${MAX_VALUES} values.`);
  }
  try {
    return parseJson(text);
  } catch {
    // The parser's own message quotes the body, which may be a Secret.
    throw new HttpError(400, 'The body is not valid JSON.');
  }
}

/** Counts the commas and opening brackets outside strings. */
function countValues(json: string): number {
  let values = 0;
  for (let at = 0; at < json.length && values <= MAX_VALUES; at++) {
    const char = json[at];
    if (char === '"') at = endOfString(json, at);
    else if (char === ',' || char === '{' || char === '[') values++;
  }
  return values;
}

function endOfString(json: string, start: number): number {
  for (let end = json.indexOf('"', start + 1); end >= 0; end = json.indexOf('"', end + 1)) {
    let slashes = 0;
    while (json[end - slashes - 1] === '\\') slashes++;
    if (slashes % 2 === 0) return end;
  }
  return json.length;
}

function tooLarge(): HttpError {
  return new HttpError(413, `The body is over the limit of ${MAX_BYTES / MiB} MiB.`);
}
