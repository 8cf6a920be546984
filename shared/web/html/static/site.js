// Every page works without this script. It adds copy buttons, and keeps a list
// current by fetching its page again and swapping the parts marked data-live.
"use strict";

function showCopyButtons(page) {
  for (const button of page.querySelectorAll("[data-copy]")) button.hidden = false;
}

showCopyButtons(document);
// On the document, because a refresh may bring new buttons.
document.addEventListener("click", async ({ target: button }) => {
  if (!button.matches("[data-copy]")) return;
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // There is no clipboard over plain HTTP.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

if (document.querySelector("[data-live]")) keepCurrent();

function keepCurrent() {
  const refreshEvery = 15_000;
  const slowAfter = 3_000;
  const giveUpAfter = 30_000;
  const oldAfter = 60_000;
  // Long enough that typing doesn't spend the visitor's rate limit.
  const typingPause = 350;

  const byID = (id) => document.getElementById(id);
  const pause = byID("pause");
  let paused = false;
  let searching = false; // the list is behind the form
  let travelled = false; // Back or Forward has changed the address, so the form is behind too
  let query = location.search; // what the form stands for
  let failed = false;
  let held = false;
  let searchedAt, timer, request;
  // The master's latest time, and when it was first seen by the visitor's clock, which may be wrong.
  // It is kept in the history, because Back may bring an old page from the browser's cache.
  let latest = history.state;

  function schedule(wait) {
    clearTimeout(timer);
    request?.abort();
    if (searching || (!paused && !document.hidden)) timer = setTimeout(refresh, wait);
  }

  async function refresh() {
    const { signal } = (request = new AbortController());
    let wait = refreshEvery;
    try {
      const answer = await fetch(location.pathname + location.search, {
        cache: "no-cache",
        signal: AbortSignal.any?.([signal, AbortSignal.timeout(giveUpAfter)]) ?? signal,
      });
      // What the page showed is gone, such as a player's game, and its link to join must go too.
      if (answer.status === 404) return location.reload();
      if (!answer.ok) {
        wait = 1000 * Number(answer.headers.get("Retry-After")) || wait;
        throw new Error(answer.statusText);
      }
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      if (!page.getElementById("as-of")) throw new Error("something on the way answered with a page of its own");
      show(page);
      failed = false;
    } catch {
      if (signal.aborted) return;
      failed = true;
    }
    report();
    schedule(wait);
  }

  const timeOf = (page) => Date.parse(page.querySelector("#as-of time").dateTime);
  const age = () => Date.now() - latest.seen + Math.max(0, latest.time - timeOf(document));

  function noteTime(page) {
    const time = timeOf(page);
    // A page behind the latest is an old copy, unless it moves on: then the master's clock was set back.
    const movesOn = page !== document && time > timeOf(document) && time !== latest.time;
    if (latest && time <= latest.time && !movesOn) return;
    latest = { time, seen: Date.now() };
    history.replaceState(latest, "");
  }

  // warning says what is wrong with the page as it stands, if anything.
  function warning() {
    const sentences = [];
    if (failed) sentences.push("Could not update: trying again.");
    if (searching && (failed || Date.now() - searchedAt > slowAfter)) {
      sentences.push(failed ? "Your filters are not applied." : "The master is slow: your filters are not applied yet.");
    }
    if (age() >= oldAfter) sentences.push(`${paused ? "Paused. " : held ? "Not updating. " : ""}Last updated ${ago(age())}.`);
    return sentences.join(" ");
  }

  function report() {
    const trouble = warning();
    write("refresh-note", trouble || (searching ? "Searching…" : held ? "Not updating while you use the page" : ""));
    write("age", `(${ago(age())})`);
    byID("refresh-note").classList.toggle("pinned", Boolean(trouble));
    // A game that has restarted has a new link. While the master is down, though, the old ones are all there is.
    document.body.classList.toggle("long-paused", paused && age() >= oldAfter);
    if (searching) byID("games").setAttribute("aria-busy", "true");
    else byID("games").removeAttribute("aria-busy");
  }

  // write leaves the same text alone, or a screen reader would say it again.
  function write(id, text) {
    if (byID(id).textContent !== text) byID(id).textContent = text;
  }

  // show swaps in what has changed, but for what the visitor is using.
  function show(page) {
    showCopyButtons(page);
    const joinLink = (of) => of.querySelector(".join-link code")?.textContent;
    noteTime(page);
    if (travelled && byID("finder")) byID("finder").replaceWith(page.getElementById("finder"));
    held = !searching && inUse(byID("games")) && joinLink(document) === joinLink(page);
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      const waits = ["games", "as-of"].includes(part.id) ? held : inUse(part);
      if (fresh && !waits && !part.isEqualNode(fresh)) part.replaceWith(fresh);
    }
    if (searching) byID("announcement").textContent = byID("matches").textContent.split("·")[0];
    searching = travelled = false;
  }

  // inUse tells whether swapping a part would take the keyboard's place, an open menu or a selection.
  function inUse(part) {
    const selection = getSelection();
    return Boolean(part.querySelector(":focus-visible, select:focus")) ||
      (!selection.isCollapsed && selection.containsNode(part, true));
  }

  function search(event, wait) {
    const form = event.target.closest("#finder");
    if (!form) return;
    event.preventDefault();
    const values = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
    history.replaceState(latest, "", location.pathname + (String(values) && `?${values}`));
    travelled = false;
    followAddress(wait);
  }

  function followAddress(wait) {
    if (!searching) searchedAt = Date.now();
    query = location.search;
    searching = true;
    report();
    schedule(wait);
  }

  document.addEventListener("input", (event) => search(event, typingPause));
  document.addEventListener("submit", (event) => search(event, 0));
  document.addEventListener("visibilitychange", () => schedule(0));
  // Following an anchor adds to the history, so two entries with different searches may share this page.
  addEventListener("popstate", () => {
    history.replaceState(latest, "");
    if (location.search === query) return;
    travelled = true;
    followAddress(0);
  });
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    failed = held = false;
    report();
    schedule(0);
  });
  noteTime(document);
  report();
  setInterval(report, 1000);
  schedule(Math.max(0, refreshEvery - age()));
}

function ago(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 5) return "just now";
  if (seconds < 60) return `${seconds - (seconds % 5)} s ago`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}
