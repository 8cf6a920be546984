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
  const giveUpAfter = 30_000;
  // Long enough that typing doesn't spend the visitor's rate limit.
  const typingPause = 350;

  const byID = (id) => document.getElementById(id);
  const pause = byID("pause");
  let paused = false;
  let searching = false; // the list is behind the form
  let timer, request;

  function schedule(wait) {
    clearTimeout(timer);
    request?.abort();
    if (searching || (!paused && !document.hidden)) timer = setTimeout(refresh, wait);
  }

  async function refresh() {
    const { signal } = (request = new AbortController());
    let wait = refreshEvery;
    let note;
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
      note = show(new DOMParser().parseFromString(await answer.text(), "text/html"));
    } catch {
      if (signal.aborted) return;
      note = "Could not update: trying again";
    }
    say(note);
    schedule(wait);
  }

  function say(note) {
    if (byID("refresh-note").textContent !== note) byID("refresh-note").textContent = note;
  }

  // show swaps in what has changed, and returns a note if it had to hold the list back.
  function show(page) {
    showCopyButtons(page);
    const joinLink = (of) => of.querySelector(".join-link code")?.textContent;
    const held = !searching && inUse(byID("games")) && joinLink(document) === joinLink(page);
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      const waits = ["games", "as-of"].includes(part.id) ? held : inUse(part);
      if (fresh && !waits && !part.isEqualNode(fresh)) part.replaceWith(fresh);
    }
    if (searching) byID("announcement").textContent = byID("matches").textContent.split("·")[0];
    searching = false;
    return held ? "Held while you are using it" : "";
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
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
    history.replaceState(null, "", location.pathname + (String(query) && `?${query}`));
    searching = true;
    schedule(wait);
  }

  document.addEventListener("input", (event) => search(event, typingPause));
  document.addEventListener("submit", (event) => search(event, 0));
  document.addEventListener("visibilitychange", () => schedule(0));
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    say("");
    schedule(0);
  });
  schedule(refreshEvery);
}
