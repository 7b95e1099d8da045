// Reach the bus of the repository in the working directory, and follow its log.
// An event is checked against its subject, and not against the schema. A log that was replaced by
// an older copy is not noticed: docs/events.md says how to do that.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { jetstream } from "@nats-io/jetstream";
import { TimeoutError, connect, credsAuthenticator } from "@nats-io/transport-node";

const CONNECT_MS = 3_000;
const HEARTBEAT_MS = 2_000;
const PULL_MS = 10_000;
const RETRY_MS = 500;
const IDLE_MS = 30_000;
const SIGNS_OF_LOSS = ["heartbeats_missed", "no_responders", "consumer_deleted"];

export async function open() {
  const { repo, bus } = JSON.parse(execFileSync("lorebus", ["status", "--json"]));
  const login = JSON.parse(readFileSync(bus.credentials));
  const creds = login.user_credentials;
  const connection = await connect({
    servers: bus.urls,
    user: login.user,
    pass: login.password,
    token: login.token,
    authenticator: creds && credsAuthenticator(readFileSync(creds)),
    tls: tlsOf(bus),
    inboxPrefix: bus.inbox_prefix,
    maxReconnectAttempts: -1,
    timeout: CONNECT_MS,
  });
  return { repo, bus, connection, js: jetstream(connection) };
}

// Without `host`, the client checks a server that is given by number against "localhost".
function tlsOf({ url, ca }) {
  const host = new URL(url).hostname.replace(/[[\]]/g, "");
  const isLoopback = ["localhost", "::1"].includes(host) || /^127(\.\d+){3}$/.test(host);
  const mayBePlain = isLoopback || process.env.ALLOW_PLAINTEXT;
  if (!ca && url.startsWith("nats:") && mayBePlain) return undefined;
  return ca ? { host, caFile: ca } : { host };
}

// A server may hang, or lose its way to the others, and keep the connection open all the same.
export async function leaveIfSilent(connection, error) {
  if (error instanceof TimeoutError && !connection.isClosed()) await connection.reconnect();
}

// Yield each event after a position, once. `seen` has the ids of those handled before it.
export async function* follow(link, after, seen = new Set()) {
  for await (const message of messages(link, after)) {
    const event = read(link, message);
    if (event && !seen.has(event.id)) {
      seen.add(event.id);
      yield { ...event, position: message.seq, author: message.subject.split(".")[2] };
    }
  }
}

// A writer can store any bytes, so check that they are an event which agrees with its subject.
function read({ repo }, message) {
  try {
    const [event, tokens] = [message.json(), message.subject.split(".")];
    const agrees = tokens.length === 4 && tokens[3] === event.type && event.repo === repo;
    return agrees && typeof event.id === "string" ? event : null;
  } catch {
    return null;
  }
}

// A consumer lives in one server's memory. At any doubt, a new one goes on from our position.
async function* messages({ bus, connection, js }, after) {
  let batch;
  onAnyOf(["reconnect"], connection.status(), () => batch?.stop());
  while (!connection.isClosed()) {
    try {
      const start = { opt_start_seq: after + 1, filter_subjects: bus.subject };
      const consumer = await js.consumers.get(bus.stream, { ...start, inactive_threshold: IDLE_MS });
      batch = await consumer.consume({ expires: PULL_MS, idle_heartbeat: HEARTBEAT_MS });
      onAnyOf(SIGNS_OF_LOSS, batch.status(), batch.stop.bind(batch));
      for await (const message of batch) {
        if (message.seq > after) yield message;
        after = Math.max(after, message.seq);
      }
    } catch (error) {
      console.error(`Trying again: ${error.message}`);
      await leaveIfSilent(connection, error);
      await pause(RETRY_MS);
    }
  }
  throw (await connection.closed()) ?? new Error("The connection was closed.");
}

async function onAnyOf(types, statuses, act) {
  for await (const { type } of statuses) {
    if (types.includes(type)) act();
  }
}
