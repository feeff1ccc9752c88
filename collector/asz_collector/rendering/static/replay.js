// The replay of a session, served or exported: what is selected, and the ways to move it.

import { Axis } from "./axis.js";
import { closeInspector, inspect, isInspecting, showMore } from "./inspector.js";
import { bindKeys } from "./keys.js";
import { fetchFragment, throttled, watchParts } from "./parts.js";
import { localiseTimes } from "./times.js";

const byId = (id) => document.getElementById(id);
const { api, page } = byId("replay").dataset; // An export has neither.
const panes = byId("panes");
const axis = new Axis(byId("axis"), (id) => go(stepLink(id)));
const pane = () => panes.querySelector(".pane:not([hidden])");
const stepLink = (id) => (page ? `${page}/steps/${id}` : `#${id}`);
const isOn = (id) => byId(id)?.getAttribute("aria-pressed") === "true";
let selected = null;
let navigation = 0;

function select(element) {
  selected = element?.dataset.link ? element : null;
  markSelection();
  const isStep = selected?.matches(".step");
  axis.select(isStep ? selected.id : null, pane().dataset.stream);
  if (isStep && isInspecting()) inspectSelected();
}

function markSelection() {
  for (const old of byId("replay").querySelectorAll("[aria-current]")) old.removeAttribute("aria-current");
  selected?.setAttribute("aria-current", "true");
  byId(`entry-${pane().dataset.stream}`)?.setAttribute("aria-current", "true");
}

function inspectSelected() {
  if (page && selected?.matches(".step")) inspect(`/parts${selected.dataset.link}/evidence`);
}

function reveal(element) {
  for (const each of panes.children) each.hidden = !each.contains(element);
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (element.matches(".talk")) for (const fold of element.querySelectorAll(".inherited, .work")) fold.open = true;
  if (!element.checkVisibility()) panes.dataset.kind = byId("kind").value = "";
  if (element.matches(".pane")) panes.scrollTop = 0;
  else element.scrollIntoView({ block: element.matches(".step") && element.offsetHeight < panes.clientHeight ? "center" : "start" });
  select(element);
}

/** Shows the stream, talk or step at the end of an address, and fetches its pane if that is not here. */
async function go(address, remember = true) {
  const turn = ++navigation;
  setFollowing(false);
  if (remember) history.pushState(null, "", address);
  const isStart = page ? address === page : !address;
  let target = byId(isStart ? "main" : decodeURIComponent(address.split(/[/#]/).at(-1)));
  if (!panes.contains(target) && page) {
    const fragment = await fetchFragment(`${address}?pane`).catch(() => location.assign(address));
    if (!fragment || turn !== navigation) return;
    panes.replaceChildren(fragment);
    settle(panes);
    watchParts(panes);
    target = byId(pane().dataset.selected) ?? pane();
  }
  if (target) reveal(target);
}

function choose(element) {
  history.replaceState(null, "", element.dataset.link);
  select(element);
}

function move(by) {
  const shown = [...pane().querySelectorAll(".talk, .work[open] .step")].filter((each) => each.checkVisibility());
  const top = panes.getBoundingClientRect().top;
  const next = shown.includes(selected) ? shown[shown.indexOf(selected) + by] : shown.find((each) => each.getBoundingClientRect().top >= top);
  if (!next) return;
  choose(next);
  next.firstElementChild.scrollIntoView({ block: "center" });
}

function toggleSelected() {
  const fold = selected?.matches(".talk") ? selected.querySelector("details") : selected;
  if (fold) fold.open = !fold.open;
}

function nextFailure() {
  const steps = [...(axis.model?.steps.values() ?? [])].sort((a, b) => a.time - b.time);
  const here = steps.findIndex((step) => step.id === selected?.id);
  const failure = [...steps.slice(here + 1), ...steps].find((step) => step.failed);
  if (failure) go(stepLink(failure.id));
  else axis.tip.textContent = "No step failed.";
}

function setUnfolded(on) {
  byId("unfold").setAttribute("aria-pressed", on);
  for (const work of panes.querySelectorAll(".work")) work.open = on;
}

function setFollowing(on) {
  byId("follow")?.setAttribute("aria-pressed", on);
  if (on) settle(panes);
}

const seen = new WeakSet();

/** Applies the reader's choices to what has just arrived. */
function settle(within) {
  for (const work of within.querySelectorAll(".work")) {
    if (!seen.has(work) && isOn("unfold")) work.open = true;
    seen.add(work);
  }
  markSelection();
  if (!isOn("follow")) return;
  const last = [...pane().querySelectorAll(".work")].at(-1);
  if (last) last.open = true;
  panes.scrollTop = panes.scrollHeight;
}

async function loadTimeline() {
  const response = await fetch(`${api}/timeline`);
  if (response.ok) axis.show(await response.json());
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-go], [data-inspect], [data-more], .step > summary");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const step = target.closest(".step");
  if (step && step !== selected) choose(step);
  if ("go" in target.dataset) {
    event.preventDefault();
    go(target.getAttribute("href"));
  } else if (target.dataset.inspect) inspect(target.dataset.inspect);
  else if (target.dataset.more) showMore(target);
});
document.addEventListener("part-loaded", (event) => settle(event.target));
addEventListener("popstate", () => go(page ? location.pathname : location.hash, false));
panes.addEventListener("wheel", (event) => event.deltaY < 0 && setFollowing(false), { passive: true });
byId("kind").addEventListener("change", ({ target }) => {
  panes.dataset.kind = target.value;
  if (target.value) setUnfolded(true);
});
byId("unfold").addEventListener("click", () => setUnfolded(!isOn("unfold")));
byId("follow")?.addEventListener("click", () => setFollowing(!isOn("follow")));
byId("next-failure").addEventListener("click", nextFailure);
byId("show-keys").addEventListener("click", () => byId("keys").showModal());
byId("keys").addEventListener("click", () => byId("keys").close());
bindKeys({
  j: () => move(1),
  k: () => move(-1),
  o: toggleSelected,
  e: () => (isInspecting() ? closeInspector() : inspectSelected()),
  f: nextFailure,
  u: () => pane().querySelector("[data-up]")?.click(),
  "+": () => axis.zoom(0.5),
  "-": () => axis.zoom(2),
  0: () => axis.zoom(0),
  "?": () => byId("keys").showModal(),
  Escape: closeInspector,
});

if (page) {
  const refreshTimeline = throttled(loadTimeline, 1500);
  document.addEventListener("session-changed", refreshTimeline);
  refreshTimeline();
  reveal(byId(pane().dataset.selected) ?? pane());
} else {
  localiseTimes(document);
  axis.show(JSON.parse(byId("timeline").textContent));
  go(location.hash, false);
}
