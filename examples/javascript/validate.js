// Check JSON Lines on the standard input against the events' schema. Print one verdict a line.
//
//     lorebus watch --after 0 | node validate.js

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

const schema = readFileSync(new URL("../../docs/events.schema.json", import.meta.url));
const ajv = addFormats(new Ajv({ strict: true }));
const isEvent = ajv.compile(JSON.parse(schema));

function verdict(line) {
  try {
    return isEvent(JSON.parse(line)) ? "valid" : ajv.errorsText(isEvent.errors);
  } catch (error) {
    return error.message;
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(verdict(line));
}
