// The replay of a session, served or exported: its controls and keys.

import { Axis } from "./axis.js";
import { setUpFind } from "./finding.js";
import { showMore } from "./inspector.js";
import { bindKeys } from "./keys.js";
import { enterChild, move, nextFailure, say, showTour, toggleSelected, tour } from "./moves.js";
import { throttled } from "./parts.js";
import { applyFolds, onReaderFolds, place } from "./place.js";
import { isPinned, pane, panes, pin, release, scrollToEnd, topmost } from "./scrolling.js";
import { api, byId, change, choose, follow, go, linkTo, page, replay, restore, savePlace, selected, settle } from "./selection.js";
import { localiseTimes } from "./times.js";

// With less to scroll than this, the room that collapsing frees would undo the scrolling.
const ROOM_TO_COLLAPSE = 400;
const axis = new Axis(byId("axis"), (id) => go(linkTo("steps", id)));
const onClick = (id, action) => byId(id)?.addEventListener("click", action);
const saveSoon = throttled(() => isPinned() || savePlace(), 150);
let timeline = null;

async function fetchTimeline() {
  const response = await fetch(`${api}/timeline`).catch(() => null);
  return response?.ok ? response.json() : null;
}

async function loadTimeline() {
  timeline = page ? fetchTimeline() : JSON.parse(byId("timeline").textContent);
  const found = await timeline;
  if (found) axis.show(found);
}

async function findFailure() {
  say("Looking…");
  const found = await timeline;
  if (found) await nextFailure(found.failures);
  else say("The failures could not be loaded.");
}

function setUnfolded(isOn) {
  release();
  for (const id of place.folds.keys()) if (id.startsWith("work-")) place.folds.delete(id);
  place.unfolded = isOn ? "1" : "";
  applyFolds(panes);
  change({});
}

function showOutline(isOn) {
  byId("show-outline").setAttribute("aria-pressed", isOn);
}

function keepAtEnd() {
  scrollToEnd();
  savePlace();
}

/** The outline and the axis show where the reader is, and the header makes room once the reader has left the start. */
function followScroll() {
  if (!replay.isConnected) return;
  const hasRoom = panes.scrollHeight - panes.clientHeight > ROOM_TO_COLLAPSE;
  const wasReading = document.body.classList.contains("reading");
  if (panes.scrollTop < 8 || hasRoom) document.body.classList.toggle("reading", panes.scrollTop >= 8);
  // At the end, the taller pane cuts the position short, and the browser would restore it when more arrives.
  const isAtEnd = panes.scrollHeight - panes.scrollTop - panes.clientHeight < 2;
  if (!wasReading && hasRoom && isAtEnd && !isPinned()) panes.scrollBy(0, -1);
  const top = topmost();
  const entry = byId(`entry-${top?.closest(".talk").id}`);
  const before = replay.querySelector(".entry.in-view");
  if (entry !== before) {
    before?.classList.remove("in-view");
    entry?.classList.add("in-view");
    if (entry && before && !byId("outline").matches(":hover, :focus-within")) entry.scrollIntoView({ block: "nearest" });
  }
  axis.readAt(Date.parse(top?.dataset.time));
}

function goUp() {
  pane().querySelector("[data-up]")?.click();
}

/** A key that waits for a fetch holds back the keys after it. */
let pressed = Promise.resolve();
function inTurn(action) {
  return () => {
    pressed = pressed.then(action).catch(reportError);
  };
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-go], [data-inspect], [data-more], [data-tour], .step > summary, .work > summary, .skip");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const holder = target.closest(".step, .talk");
  if (holder) choose(holder);
  if (target.matches("summary") && event.detail) holder.focus({ preventScroll: true }); // So that Space scrolls.
  if (target.matches("a")) event.preventDefault();
  if (target.matches(".skip")) panes.focus();
  else if ("go" in target.dataset) {
    showOutline(false);
    const arrival = go(target.getAttribute("href"), { finding: target.closest(".finding")?.id ?? "", at: target.dataset.at ?? "" });
    pressed = Promise.all([pressed, arrival]);
  } else if (target.dataset.inspect) change({ inspected: target.dataset.inspect });
  else if (target.dataset.more) showMore(target);
  else if (target.dataset.tour === "0") change({ finding: "" });
  else if (target.dataset.tour) tour(Number(target.dataset.tour));
});
replay.addEventListener("selection", ({ detail }) => {
  axis.select(detail.step, detail.stream);
  showTour();
});
replay.addEventListener("part-loaded", (event) => {
  settle(event.target);
  if (event.target.matches("#panes [data-rows]") && panes.scrollTop) saveSoon(); // The reader may have stopped where nothing had arrived.
});
byId("inspector").addEventListener("part-failed", (event) => event.detail === 404 && change({ inspected: "" }));
onReaderFolds(replay, (fold) => {
  release();
  change(place.inspected === "step" && !fold.open && fold.contains(selected()) ? { inspected: "" } : {});
});
addEventListener("popstate", restore);
panes.addEventListener("scroll", saveSoon);
panes.addEventListener("scroll", throttled(followScroll, 100));
if (page) setUpFind(byId("find"));
byId("kind").addEventListener("change", ({ target }) => {
  change({ kind: target.value });
  if (target.value && target.value !== "all") setUnfolded(true);
});
onClick("unfold", () => setUnfolded(!place.unfolded));
onClick("follow", () => (place.following ? release() : follow()));
onClick("next-failure", inTurn(findFailure));
onClick("up", goUp);
onClick("show-outline", ({ target }) => showOutline(target.getAttribute("aria-pressed") !== "true"));
onClick("close-inspector", () => change({ inspected: "" }));
onClick("show-keys", () => byId("keys").showModal());
onClick("keys", () => byId("keys").close());
bindKeys({
  j: inTurn(() => move(1)),
  k: inTurn(() => move(-1)),
  o: inTurn(toggleSelected),
  f: inTurn(findFailure),
  n: inTurn(() => tour(1)),
  p: inTurn(() => tour(-1)),
  i: inTurn(enterChild),
  u: inTurn(goUp),
  ...(page && { e: inTurn(() => change({ inspected: place.inspected ? "" : "step" })), g: () => byId("find").elements.q.select() }),
  Home: () => panes.scrollTo(0, 0),
  End: () => pin(keepAtEnd),
  "+": () => axis.zoom(0.5),
  "-": () => axis.zoom(2),
  0: () => axis.zoom(0),
  "?": () => byId("keys").showModal(),
  Escape: () => change({ inspected: "" }),
});

if (!page) localiseTimes(document);
const refreshTimeline = throttled(loadTimeline, 1000, 10);
document.addEventListener("session-changed", refreshTimeline);
refreshTimeline();
// A session that is running opens at its end, unless the address names a place.
const opensAtEnd = "running" in replay.dataset && location.pathname === page && !location.hash;
pressed = restore().then(() => opensAtEnd && follow());
