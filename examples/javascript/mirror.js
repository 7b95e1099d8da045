// Keep a copy of the events in a JSON Lines file. However it is stopped, the next run goes on with
// no loss and no repeat, because each line holds both an event and its position.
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

for await (const event of follow(await open(), kept.at(-1)?.position ?? 0, seen)) {
  if (erased.has(memoryOf(event))) continue;
  if (isTombstone(event)) {
    erased.add(memoryOf(event));
    replace([...load().filter((each) => !erased.has(memoryOf(each)) || isTombstone(each)), event]);
  } else {
    appendFileSync(file, line(event));
  }
}
