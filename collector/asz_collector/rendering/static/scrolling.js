// Holds something in view while what is around it arrives, until the reader takes over.

export const panes = document.getElementById("panes");
const resizes = new ResizeObserver(() => keepPinned());
let pinned = null;
let expected = 0;

export const isPinned = () => pinned !== null;
export const pane = () => panes.querySelector(".pane:not([hidden])");

export function pin(scroll, onRelease) {
  release();
  pinned = { scroll, onRelease };
  panes.classList.add("pinned");
  resizes.observe(panes);
  resizes.observe(pane());
  expected = panes.scrollTop;
  keepPinned();
}

export function keepPinned() {
  if (pinned && hasMoved()) release();
  if (!pinned) return;
  pinned.scroll();
  expected = panes.scrollTop;
}

/** Content that shrinks moves the position too, and leaves it at the end. */
function hasMoved() {
  const wasClamped = panes.scrollTop < expected && panes.scrollHeight - panes.scrollTop - panes.clientHeight < 2;
  return Math.abs(panes.scrollTop - expected) > 2 && !wasClamped;
}

export function release() {
  const was = pinned;
  pinned = null;
  panes.classList.remove("pinned");
  resizes.disconnect();
  was?.onRelease?.();
}

export const offsetOf = (element) => element.getBoundingClientRect().top - panes.getBoundingClientRect().top;

export function scrollTo(element, offset) {
  panes.scrollTop += offsetOf(element) - offset;
}

export function scrollToEnd() {
  panes.scrollTop = panes.scrollHeight;
}

/** The Talk or step at the top edge, or else the first below it. */
export function topmost() {
  const shown = [...pane().querySelectorAll(".talk, .work[open] .step")].filter((each) => each.checkVisibility());
  const reaching = shown.filter((each) => offsetOf(each) + each.offsetHeight > 1);
  return reaching.findLast((each) => offsetOf(each) <= 1) ?? reaching[0] ?? shown.at(-1);
}

for (const type of ["wheel", "touchmove", "pointerdown"]) panes.addEventListener(type, release, { passive: true });
addEventListener(
  "keydown",
  (event) => {
    const pressesFollow = event.target.id === "follow" && [" ", "Enter"].includes(event.key);
    if (!pressesFollow && !["Shift", "Control", "Alt", "Meta"].includes(event.key)) release();
  },
  { capture: true },
);
panes.addEventListener("scroll", () => pinned && hasMoved() && release());
