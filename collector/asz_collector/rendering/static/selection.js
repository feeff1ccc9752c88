// What is selected in a replay, served or exported, and how the screen and the address follow it.

import { inspect } from "./inspector.js";
import { marker } from "./marks.js";
import { fetchFragment, watchParts } from "./parts.js";
import { applyFolds, place, readPlace, setFold, withPlace } from "./place.js";
import { isPinned, keepPinned, offsetOf, pane, panes, pin, release, scrollTo, scrollToEnd, topmost } from "./scrolling.js";

export const byId = (id) => document.getElementById(id);
export const replay = byId("replay");
export const { api, page } = replay.dataset; // An export has neither.
export const linkTo = (kind, id) => (page ? `${page}/${kind}/${encodeURIComponent(id)}` : `#${id}`);

let address = "";
let selectedId = ""; // Its element may not have been fetched.
let navigation = 0;
let markWords = null;

const find = (id) => panes.querySelector(`:is(.talk, .step)[id="${CSS.escape(id)}"], .pane[data-stream="${CSS.escape(id)}"]`);
const isTalk = (id) => id.startsWith("t");
export const selected = () => (selectedId ? find(selectedId) : null);

/** Makes the controls, the inspector and the marks agree with the place. */
export function showState() {
  const stepId = isTalk(selectedId) ? "" : selectedId;
  if (place.inspected === "step" && !stepId) place.inspected = "";
  const inspected = place.inspected === "step" ? `${linkTo("steps", stepId)}/evidence` : `${page}/record?${place.inspected}`;
  inspect(page && place.inspected ? `/parts${inspected}` : undefined);
  byId("kind").value = panes.dataset.kind = place.kind;
  byId("unfold").setAttribute("aria-pressed", Boolean(place.unfolded));
  byId("follow")?.setAttribute("aria-pressed", Boolean(place.following));
  for (const old of replay.querySelectorAll("[aria-current]")) old.removeAttribute("aria-current");
  const citing = replay.querySelectorAll(`[data-cites="${CSS.escape(selectedId)}"]`);
  const entries = [pane().dataset.stream, selected()?.closest(".talk")?.id].map((id) => byId(`entry-${id}`));
  for (const each of [selected(), ...entries, ...citing]) each?.setAttribute("aria-current", "true");
  if (markWords && selected()) markWords(selected());
  replay.dispatchEvent(new CustomEvent("selection", { detail: { step: stepId, stream: pane().dataset.stream } }));
}

export function savePlace() {
  if (!replay.isConnected) return;
  const top = place.following ? null : topmost();
  if (top || place.following) [place.at, place.offset] = top ? [top.id, String(Math.round(offsetOf(top)))] : ["", ""];
  history.replaceState(null, "", withPlace(address));
}

export function change(values) {
  Object.assign(place, values);
  showState();
  savePlace();
}

/** Selects what is on the screen already, with no entry in the browser's history. */
export function choose(element) {
  if (element.id !== selectedId) [address, selectedId, markWords] = [element.dataset.link, element.id, null];
  change({});
}

export function follow() {
  let opened;
  const keepUp = () => {
    const last = [...pane().querySelectorAll(".work")].at(-1);
    if (last && last !== opened) setFold(last, true);
    opened = last;
    scrollToEnd();
  };
  pin(keepUp, () => place.following && change({ following: "" }));
  change({ following: "1" });
}

function scrollToSelection(element) {
  const mark = markWords && element.querySelector("mark");
  if (mark) {
    for (let fold = mark.closest("details"); fold !== element; fold = fold.parentElement.closest("details")) setFold(fold, true);
    const box = mark.closest("pre");
    if (box) box.scrollTop += offsetOf(mark) - offsetOf(box) - box.clientHeight / 2;
  }
  const room = panes.clientHeight;
  scrollTo(element, element.matches(".step") ? Math.max(8, Math.min(room / 4, room - element.offsetHeight - 8)) : 0);
  if (mark && offsetOf(mark) > room - 40) scrollTo(mark, room / 2);
}

function reveal(element) {
  if (element.matches(".pane")) return panes.scrollTo(0, 0);
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) setFold(fold, true);
  if (element.matches(".talk")) setFold(element.querySelector(".work"), true);
  for (const kind of ["", "all"]) if (!element.checkVisibility()) change({ kind });
  pin(() => scrollToSelection(element));
}

/** Finds a stream, Talk or step, and fetches its pane if that is not here. */
async function bring(id, from) {
  const turn = ++navigation;
  if (!find(id) && page) {
    const fragment = await fetchFragment(`${from}?pane`).catch(() => null);
    if (turn !== navigation) return undefined;
    if (!fragment) return null;
    panes.replaceChildren(fragment);
    watchParts(panes);
  }
  const element = find(id) ?? find(pane().dataset.selected) ?? pane();
  for (const each of panes.children) each.hidden = !each.contains(element);
  return element;
}

/** Shows what the browser's address says. */
export async function restore() {
  place.following = "";
  release();
  const first = readPlace();
  address = page ? location.pathname + location.search : first && `#${first}`;
  const [kind, named] = page ? location.pathname.split("/").slice(3) : ["", first];
  const id = decodeURIComponent(named || "main");
  const anchor = place.at ? await bring(place.at, linkTo(isTalk(place.at) ? "talks" : "steps", place.at)) : null;
  const isExact = anchor && anchor.id === place.at;
  const target = anchor === undefined || isExact ? anchor : await bring(id, location.pathname);
  if (target === undefined) return; // The reader has gone on meanwhile.
  if (target === null) return location.reload();
  const isStream = !named || kind === "streams" || find(id)?.matches(".pane");
  selectedId = isStream ? "" : isExact ? id : target.id;
  const words = new URLSearchParams(location.search).getAll("mark").filter((word) => word.trim());
  markWords = words.length && kind === "steps" ? marker(words, linkTo("steps", selectedId), () => settle(panes)) : null;
  applyFolds(replay);
  showState();
  if (place.following) follow();
  else if (isExact) pin(() => scrollTo(anchor, Number(place.offset) || 0));
  else reveal(target);
  (selected() ?? panes).focus({ preventScroll: true });
}

export function go(to, values = {}) {
  if (!isPinned() || place.following) savePlace();
  Object.assign(place, { at: "", offset: "", following: "" }, values);
  history.pushState(null, "", withPlace(to));
  return restore();
}

/** Applies the reader's choices to what has just arrived. */
export function settle(part) {
  applyFolds(part, { onlyNew: true });
  showState();
  keepPinned();
}
