/** Limits open connections in such a way that no caller can use them all up. */
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** Each costs about 100 kB, and an API server holds a few dozen. */
export const MAX_CONNECTIONS = 500;
/**
 * The API server sends one request at a time, which may arrive just before Node has finished with the last. A caller
 * that sends many and reads no answer would have them all kept in memory.
 */
const MAX_PIPELINED = 2;
/** More than the headers of any answer. */
const HEADER_BYTES = 1024;

interface Connection {
  readonly socket: Socket;
  /** The requests whose answers are not yet sent. Node answers them in this order. */
  readonly pending: ServerResponse[];
  usedAt: number;
}

/** Passes the server's requests to `listener`. At the limit, a new connection takes the place of an old one. */
export function limitConnections(server: Server, listener: RequestListener): void {
  /** A TLS socket has the same key as the TCP socket below it. */
  const connections = new Map<string, Connection>();

  server.on('connection', (socket: Socket) => {
    if (socket.remoteAddress === undefined) return void socket.destroy();
    const key = keyOf(socket);
    connections.set(key, { socket, pending: [], usedAt: performance.now() });
    socket.once('close', () => {
      if (connections.get(key)?.socket === socket) connections.delete(key);
    });
    if (connections.size <= MAX_CONNECTIONS) return;
    const evicted = leastNeeded([...connections.values()]).socket;
    connections.delete(keyOf(evicted));
    evicted.destroy();
  });

  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    const connection = connections.get(keyOf(request.socket));
    if (!connection || connection.pending.length >= MAX_PIPELINED) return void request.socket.destroy();
    connection.usedAt = performance.now();
    connection.pending.push(response);
    response.on('finish', () => connection.pending.shift());
    listener(request, response);
  });
}

/**
 * Whether the connection must be closed after an answer of this length. If the answer fills the socket's
 * buffer, and the next request arrives before Node has noticed that it was sent, Node pauses its HTTP parser. TLS goes
 * on feeding the parser, which fails with HPE_PAUSED and drops the connection. The API server does not send that call again.
 */
export function mustCloseAfter({ req }: ServerResponse, bytes: number): boolean {
  return bytes + HEADER_BYTES >= req.socket.writableHighWaterMark;
}

function keyOf({ remoteAddress, remotePort }: Socket): string {
  return `${remoteAddress} ${remotePort}`;
}

/**
 * Among the connections that wait for no verdict, the least recently used one of the address that has the most. The
 * newest connection is always a candidate.
 */
function leastNeeded(connections: readonly Connection[]): Connection {
  const countByAddress = new Map<string | undefined, number>();
  const countOf = ({ socket }: Connection): number => countByAddress.get(socket.remoteAddress) ?? 0;
  for (const one of connections) countByAddress.set(one.socket.remoteAddress, countOf(one) + 1);
  return connections
    .filter(({ pending }) => !pending.some(awaitsVerdict))
    .sort((one, other) => one.usedAt - other.usedAt)
    .reduce((chosen, other) => (countOf(other) > countOf(chosen) ? other : chosen));
}

function awaitsVerdict({ req, writableEnded }: ServerResponse): boolean {
  return req.readableEnded && !writableEnded;
}
