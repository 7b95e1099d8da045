// What changes by itself: the feed, a check that is under way, and the count of the inbox.

import { byId, isLoading, refresh } from "./regions.js";

const RETRY_MS = 1000;

async function countInbox() {
  const badge = byId("review-count");
  const response = badge && (await fetch(badge.dataset.from).catch(() => null));
  if (!response?.ok) return;
  const { count } = await response.json();
  if (count === null) setTimeout(countInbox, RETRY_MS);
  badge.textContent = count?.toLocaleString("en") ?? "";
  badge.hidden = !count;
}

async function awaitCheck() {
  while (document.querySelector("[data-waiting]")) {
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
    if (!isLoading()) await refresh({ quiet: true });
  }
  countInbox();
}

function follow(pulse, pause) {
  const newest = () => Number(document.querySelector("[data-position]")?.dataset.position ?? 0);
  const say = (state) => (pulse.textContent = pulse.dataset.state = state);
  let [updates, isPaused, hasNews, isFetching] = [null, false, false, false];

  async function catchUp() {
    hasNews = true;
    if (isFetching) return;
    isFetching = true;
    while (hasNews && !isPaused) {
      hasNews = false;
      const known = newest();
      await refresh({ quiet: true });
      for (const row of document.querySelectorAll("[data-position]")) {
        row.classList.toggle("fresh", Number(row.dataset.position) > known);
      }
    }
    isFetching = false;
  }

  // A browser allows a host only six connections, so a hidden tab gives its own back.
  function connect() {
    updates?.close();
    if (isPaused || document.hidden) return say("Paused");
    const mine = (updates = new EventSource(pulse.dataset.updates));
    mine.onmessage = () => (say("Live"), catchUp());
    mine.onerror = () => {
      say("Reconnecting");
      // It tries again by itself only if the server did not answer at all.
      const hasGivenUp = mine.readyState === EventSource.CLOSED;
      if (hasGivenUp) setTimeout(() => updates === mine && connect(), 5 * RETRY_MS);
    };
  }

  pause.addEventListener("click", () => {
    isPaused = !isPaused;
    pause.textContent = isPaused ? "Resume" : "Pause";
    connect();
  });
  document.addEventListener("visibilitychange", connect);
  connect();
}

document.addEventListener("written", awaitCheck);
awaitCheck();
if (byId("pulse")) follow(byId("pulse"), byId("pause"));
