// Keeps the folds and the scroll position of every page but the replay in its address.

import { throttled } from "./parts.js";
import { applyFolds, onReaderFolds, place, readPlace, withPlace } from "./place.js";

// What the server draws with the page, so that it is there to scroll to before any part has arrived.
const ANCHORS = "main :is(.card, .talks, tr)[id]";

const top = (element) => element.getBoundingClientRect().top;
let held = null;

function release() {
  held?.disconnect();
  held = null;
}

function hold(anchor, offset) {
  history.scrollRestoration = "manual";
  held = new ResizeObserver(() => scrollBy(0, top(anchor) - offset));
  held.observe(document.body);
}

function save() {
  if (held) return;
  const anchors = scrollY ? [...document.querySelectorAll(ANCHORS)] : [];
  const anchor = anchors.findLast((each) => top(each) <= 1) ?? (scrollY ? document.querySelector("main") : null);
  [place.at, place.offset] = anchor ? [anchor.id, String(Math.round(top(anchor)))] : ["", ""];
  history.replaceState(null, "", withPlace(location.pathname + location.search));
}

export function keepPlace() {
  readPlace();
  applyFolds(document);
  const anchor = document.getElementById(place.at);
  if (anchor) hold(anchor, Number(place.offset) || 0);
  for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) addEventListener(type, release, { passive: true });
  addEventListener("scroll", throttled(save, 400));
  addEventListener("click", save, { capture: true });
  onReaderFolds(document, save);
  document.addEventListener("part-loaded", ({ target }) => applyFolds(target, { onlyNew: true }));
}
