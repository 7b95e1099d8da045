// Store a memory, and print its id and position once the stream has acknowledged it.
//
//     node publish.js FACT [CITATION ...]

import { randomBytes } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { PermissionViolationError } from "@nats-io/transport-node";
import { leaveIfSilent, open } from "./bus.js";

const PATIENCE_MS = 15_000;
const RETRY_MS = 250;

const [fact, ...citations] = process.argv.slice(2);
if (!fact?.trim()) {
  console.error("Give a fact, and the lines that show it, such as src/cart.py:3.");
  process.exit(2);
}

// An event that timed out may be stored, so it is sent again under the same id.
async function publish({ bus, connection, js }, event) {
  const subject = bus.subject.replace(">", `${bus.principal}.${event.type}`);
  for (const deadline = Date.now() + PATIENCE_MS; ; await pause(RETRY_MS)) {
    try {
      return await js.publish(subject, JSON.stringify(event), { msgID: event.id });
    } catch (error) {
      if (error.cause instanceof PermissionViolationError || Date.now() > deadline) throw error;
      await leaveIfSilent(connection, error);
    }
  }
}

const link = await open();
const event = {
  type: "memory-created",
  id: randomBytes(10).toString("hex"),
  at: new Date().toISOString(),
  repo: link.repo,
  agent: "javascript",
  fact,
  citations,
};
try {
  const { seq } = await publish(link, event);
  console.log(JSON.stringify({ id: event.id, position: seq }));
} catch (error) {
  console.error(`Not acknowledged: ${error.message}`);
  process.exitCode = 1;
} finally {
  await link.connection.close();
}
