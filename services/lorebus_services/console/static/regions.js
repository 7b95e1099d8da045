// The server renders every page whole. To update one in place, fetch it and swap its regions.

const TOAST_MS = 6000;

let running = null;
let toastTimer;

export const byId = (id) => document.getElementById(id);
export const isLoading = () => running !== null;
export const UNREACHABLE = "The console does not answer. Is it still running?";

export function toast(text, { failed = false, seen = true } = {}) {
  const box = byId("toast");
  box.textContent = text;
  box.className = seen ? `shown ${failed ? "bad" : ""}` : "";
  clearTimeout(toastTimer);
  // A failure takes longer to read.
  toastTimer = setTimeout(() => (box.className = ""), failed ? 2 * TOAST_MS : TOAST_MS);
}

// `quiet` is for an update that nobody asked for: it shows no wait, and spares an open dialog.
export async function refresh({ quiet = false } = {}) {
  running?.abort();
  const mine = (running = new AbortController());
  document.body.classList.toggle("loading", !quiet);
  try {
    const headers = { "X-In-Place": "1" };
    const response = await fetch(location.href, { signal: mine.signal, headers });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const failure = page.getElementById("failure");
    if (failure) toast(failure.textContent, { failed: true });
    else if (!(quiet && document.querySelector("dialog[open]"))) swap(page, quiet);
  } catch (error) {
    if (error.name !== "AbortError") toast(UNREACHABLE, { failed: true });
  } finally {
    if (running === mine) {
      running = null;
      document.body.classList.remove("loading");
    }
  }
}

function swap(page, quiet) {
  const focused = document.activeElement;
  for (const old of document.querySelectorAll("[data-region]")) {
    const fresh = page.getElementById(old.id);
    if (!fresh) continue;
    fresh.querySelector("#review-count")?.replaceWith(byId("review-count"));
    old.replaceWith(fresh);
    if (fresh.dataset.says && !quiet) toast(fresh.dataset.says, { seen: false });
  }
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
  document.title = page.title;
  document.dispatchEvent(new Event("swapped"));
}

// Change some of the address, and show the result. A run of typing is one step of the history.
export function ask(changes, { typing = false } = {}) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries({ page: "", ...changes })) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  url.search = url.search.replaceAll("%3A", ":");
  return go(url, { typing });
}

export function go(url, { typing = false } = {}) {
  const isSameStep = String(url) === location.href || (typing && history.state?.typing === typing);
  history[isSameStep ? "replaceState" : "pushState"]({ typing }, "", url);
  return refresh();
}
