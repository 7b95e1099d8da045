// Written by `lorebus init`. OpenCode has no command hooks, so this plugin passes its callbacks on
// to `lorebus hook`. Where lorebus is not installed, it does nothing.
import { spawn } from "node:child_process";

const COMMAND = "@COMMAND@";
const TIMEOUT_MS = 5000;

// Resolves with the text to inject. Any failure gives none.
function ask(cwd, event, payload) {
  return new Promise((resolve) => {
    const input = JSON.stringify({ ...payload, cwd });
    const child = spawn("sh", ["-c", COMMAND, event], { cwd, stdio: ["pipe", "pipe", "ignore"] });
    const chunks = [];
    const finish = (text) => {
      clearTimeout(timer);
      resolve(text);
    };
    const timer = setTimeout(() => {
      child.kill();
      child.stdout.destroy();
      finish("");
    }, TIMEOUT_MS);
    child.on("error", () => finish(""));
    child.on("close", () => finish(Buffer.concat(chunks).toString().trim()));
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  }).catch(() => "");
}

const quietly = (callback) => (input, output) => callback(input, output).catch(() => {});

export const Lorebus = async (project) => {
  const cwd = project?.directory ?? process.cwd();
  // A session is briefed once, but its system prompt is built anew for every request.
  const briefings = new Map();

  async function briefing(sessionID) {
    if (!briefings.has(sessionID)) {
      briefings.set(sessionID, ask(cwd, "systemTransform", { input: { sessionID } }));
    }
    return briefings.get(sessionID);
  }

  return {
    "experimental.chat.system.transform": quietly(async (input, output) => {
      const text = input.sessionID && (await briefing(input.sessionID));
      if (text) output.system.push(text);
    }),
    "chat.message": quietly(async (input, output) => {
      // This callback comes first, and would otherwise be handed the briefing as a missed one.
      await briefing(input.sessionID);
      const part = output.parts.find((each) => each.type === "text");
      const text = part && (await ask(cwd, "chatMessage", { input, output }));
      if (text) part.text += `\n\n${text}`;
    }),
    "tool.execute.after": quietly(async (input, output) => {
      const text = await ask(cwd, "toolExecuteAfter", { input, output });
      if (!text) return;
      if (Array.isArray(output.content)) output.content.push({ type: "text", text });
      else output.output = `${output.output ?? ""}\n\n${text}`;
    }),
    event: quietly(async ({ event }) => {
      const sessionID = event.properties?.sessionID ?? event.properties?.info?.id;
      if (event.type === "session.deleted") {
        briefings.delete(sessionID);
        await ask(cwd, "sessionDeleted", { properties: { sessionID } });
      }
      if (event.type !== "session.compacted") return;
      // OpenCode does not wait for this callback, so the next request waits for it here.
      const told = ask(cwd, "sessionCompacted", event);
      const fresh = told.then(() => ask(cwd, "systemTransform", { input: { sessionID } }));
      briefings.set(sessionID, fresh);
      await fresh;
    }),
  };
};
