// Refreshes each part of the page that has changed, except one in which the reader has selected or opened something.
const PAUSE_MS = 2000;
const PATIENCE_MS = 8000;  // a process that hangs never refuses the connection
const NEVER_KEPT = ["findings", "waiting"];

// A long log takes a while to read, which is not to be taken for a hang.
const usualMs = performance.getEntriesByType("navigation")[0]?.responseEnd ?? 0;

function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(part);
  return isSelected || part.querySelector("details[open]") !== null;
}

function replace(part, fresh) {
  const links = "a, summary";
  const focused = [...part.querySelectorAll(links)].indexOf(document.activeElement);
  const scrolled = [...part.querySelectorAll(".scrolls")].map(box => box.scrollLeft);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(links)[focused]?.focus({preventScroll: true});
  part.querySelectorAll(".scrolls").forEach((box, at) => { box.scrollLeft = scrolled[at] ?? 0; });
}

function show(page) {
  let isPaused = false;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (part.innerHTML.replaceAll(' open=""', "") === fresh.innerHTML.replaceAll(' open=""', "")) continue;
    if (isInUse(part) && !NEVER_KEPT.includes(part.id)) isPaused = true;
    else replace(part, fresh);
  }
  document.getElementById("paused").hidden = !isPaused;
}

async function refresh() {
  try {
    const address = location.origin + location.pathname + location.search;
    const patience = Math.round(PATIENCE_MS + 2 * usualMs);
    const reply = await fetch(address, {cache: "no-store", signal: AbortSignal.timeout(patience)});
    show(new DOMParser().parseFromString(await reply.text(), "text/html"));
    document.getElementById("stale").hidden = true;
  } catch {
    document.getElementById("stale").hidden = false;
  }
  setTimeout(refresh, PAUSE_MS);
}

setTimeout(refresh, PAUSE_MS);
