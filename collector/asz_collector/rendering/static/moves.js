// The ways to move the selection from where it is.

import { load } from "./parts.js";
import { place, setFold } from "./place.js";
import { offsetOf, pane, panes, scrollTo, topmost } from "./scrolling.js";
import { byId, change, choose, go, linkTo, selected } from "./selection.js";

const UNFETCHED = "[data-rows]:not([data-loaded])";

export function say(text) {
  byId("said").textContent = text;
}

export async function move(by) {
  const shown = [...pane().querySelectorAll(`.talk, .work[open] .step, ${UNFETCHED}`)].filter((each) => each.checkVisibility());
  const here = shown.indexOf(selected());
  const next = here < 0 ? topmost() : shown[here + by];
  if (!next) return;
  if (next.matches(UNFETCHED)) {
    await load(next);
    return next.matches(UNFETCHED) ? undefined : move(by);
  }
  const offset = offsetOf(next);
  if (offset < 0 || offset > panes.clientHeight - 80) scrollTo(next, panes.clientHeight / 3);
  next.focus({ preventScroll: true });
  choose(next);
}

export function toggleSelected() {
  const fold = selected()?.matches(".talk") ? selected().querySelector(".work") : selected();
  if (!fold) return;
  setFold(fold, !fold.open);
  change(fold.open || place.inspected !== "step" ? {} : { inspected: "" });
}

/** The selected step's child, or else the next one in its stream. */
export function enterChild() {
  const here = selected();
  const links = [...pane().querySelectorAll("a.child")];
  const isAfter = (link) => here.compareDocumentPosition(link) & Node.DOCUMENT_POSITION_FOLLOWING;
  const link = links.find((each) => !here || isAfter(each));
  if (link) return link.click();
  const entry = byId(`entry-${pane().dataset.stream}`);
  if (entry?.nextElementSibling && !entry.nextElementSibling.matches(`.${entry.classList[2]}`)) entry.nextElementSibling.click();
  else say("This agent started no sub-agent.");
}

/** Within a stream the order is that of its steps, and between streams that of time. */
export function nextFailure(failures) {
  if (!failures.length) return say("No step failed.");
  const from = selected() ?? (panes.scrollTop ? topmost() : null);
  const stream = pane().dataset.stream;
  const start = from ?? (stream === "main" ? null : pane().querySelector(".talk"));
  const here = failures.findIndex((failure) => failure.id === selected()?.id);
  const isLater = (failure) =>
    failure.stream === stream ? failure.number > Number(start.dataset.number) : failure.time > Date.parse(start.dataset.time);
  const index = here >= 0 ? (here + 1) % failures.length : start ? Math.max(failures.findIndex(isLater), 0) : 0;
  say(`Failure ${index + 1} of ${failures.length}`);
  return go(linkTo("steps", failures[index].id));
}

const cited = () => [...(byId(place.finding)?.querySelectorAll("[data-cites]") ?? [])];

/** With no finding open, it opens the first. */
export function tour(by) {
  const links = cited();
  const here = links.findIndex((link) => link.hasAttribute("aria-current"));
  const link = links.length ? links.at(here < 0 ? 0 : (here + by) % links.length) : document.querySelector("[data-cites]");
  if (link) link.click();
  else say("The checks found nothing.");
}

export function showTour() {
  const links = cited();
  const here = links.findIndex((link) => link.hasAttribute("aria-current"));
  byId("tour").hidden = !links.length;
  byId("tour").firstElementChild.textContent = byId(place.finding)?.firstElementChild.textContent;
  byId("tour").querySelector("output").textContent = here < 0 ? "" : `${here + 1} of ${links.length}`;
}
