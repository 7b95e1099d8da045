// Print each event after a position, one a line.
//
//     node subscribe.js [POSITION]

import { follow, open } from "./bus.js";

const after = Number(process.argv[2] ?? 0);
if (!Number.isSafeInteger(after) || after < 0) {
  console.error("Give the position to start after: 0 for the whole log.");
  process.exit(2);
}

for await (const event of follow(await open(), after)) {
  console.log(JSON.stringify(event));
}
