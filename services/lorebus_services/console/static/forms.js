// Searches, queries and writes.

import { UNREACHABLE, ask, byId, go, refresh, toast } from "./regions.js";

const TYPING_MS = 200;

let typingTimer;

const valuesOf = (form) => Object.fromEntries(new FormData(form));

document.addEventListener("input", ({ target }) => {
  const form = target.closest("[data-filters]");
  if (!form) return;
  const typing = target.tagName === "INPUT" && target.name;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => ask(valuesOf(form), { typing }), typing ? TYPING_MS : 0);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method === "dialog" || form.matches("[data-plain]")) return;
  event.preventDefault();
  clearTimeout(typingTimer);
  if (form.method === "post") write(form);
  else ask(valuesOf(form));
});

document.addEventListener("click", (event) => {
  const pressed = event.target.closest("a, button");
  if (!event.target.closest(".menu")) document.querySelector(".menu")?.removeAttribute("open");
  if (!pressed) return;
  const { opens, closes, example, swaps } = pressed.dataset;
  if (opens) byId(opens).showModal();
  if (closes !== undefined) pressed.closest("dialog").close();
  if (example) {
    byId("search").value = example;
    pressed.form.requestSubmit();
  }
  if (swaps !== undefined && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(pressed.href);
  }
});

// A refusal leaves the form as it was typed.
async function write(form) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const { message, error } = await send(form);
  const alert = form.querySelector("[role=alert]");
  if (!error) await showResult(form, message);
  else if (alert) Object.assign(alert, { textContent: error, hidden: false });
  else toast(error, { failed: true });
  form.ariaBusy = null;
}

async function send(form) {
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.action, { method: "POST", body });
    if (response.status === 401) return { error: "You are signed out. Sign in again in a new tab." };
    const isJson = response.headers.get("Content-Type") === "application/json";
    return isJson ? await response.json() : { error: await response.text() };
  } catch {
    return { error: UNREACHABLE };
  }
}

// The keyboard goes on from the item that takes the settled one's place.
async function showResult(form, message) {
  const items = () => [...document.querySelectorAll("[data-item]")];
  const place = items().indexOf(form.closest("[data-item]"));
  form.closest("dialog")?.close();
  await refresh();
  (items()[place] ?? items().at(-1) ?? byId("main")).focus({ preventScroll: place < 0 });
  toast(message);
  document.dispatchEvent(new Event("written"));
}
