// Keep a copy of the events in a JSON Lines file. However it is stopped, the next run goes on with
// no loss and no repeat, because each line holds both an event and its position.
// The events of an erased memory are dropped. One that was taken back stays, marked `undone`.
// Only the memory that an erasure names is dropped, and no other that has its `fingerprints`.
//
//     node mirror.js FILE

import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { follow, open } from "./bus.js";

const file = process.argv[2];
if (!file) {
  console.error("Give the file to keep the events in.");
  process.exit(2);
}

const line = (event) => `${JSON.stringify(event)}\n`;
const memoryOf = (event) => event.memory_id ?? event.id;
const isTombstone = (event) => event.type === "memory-erased";
const isUndo = (event) => event.type === "events-undone" && Array.isArray(event.event_ids);
const isErased = (event) =>
  !isTombstone(event) && (erased.has(memoryOf(event)) || erased.has(event.other_memory_id));
const marked = (event) => ({ ...event, undone: undone.has(event.id) && !isTombstone(event) });

// Newest first, since an undo counts only if no later one takes it back.
function undoneIn(events) {
  const ids = new Set();
  for (const undo of events.filter(isUndo).reverse()) {
    if (!ids.has(undo.id)) undo.event_ids.forEach((id) => ids.add(id));
  }
  return ids;
}

// What follows the last newline was cut by a crash.
function load() {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  return lines.slice(0, -1).map((each) => JSON.parse(each));
}

function replace(events) {
  writeFileSync(`${file}.new`, events.map(line).join(""));
  renameSync(`${file}.new`, file);
}

const kept = load();
replace(kept);
const seen = new Set(kept.map((event) => event.id));
const erased = new Set(kept.filter(isTombstone).map(memoryOf));
let undone = undoneIn(kept);

for await (const event of follow(await open(), kept.at(-1)?.position ?? 0, seen)) {
  if (isTombstone(event)) erased.add(memoryOf(event));
  if (isTombstone(event) || isUndo(event)) {
    const events = [...load(), event].filter((each) => !isErased(each));
    undone = undoneIn(events);
    replace(events.map(marked));
  } else if (!isErased(event)) {
    appendFileSync(file, line(marked(event)));
  }
}
