// An element with `data-src` is a part: it is fetched when it comes into view, and again after a change.

import { morph } from "./morph.js";
import { localiseTimes } from "./times.js";

const ROW_HEIGHTS = { talks: 170, steps: 25 };
const inView = new Set();
const stale = new WeakSet();
const loading = new WeakMap();
const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      inView[isIntersecting ? "add" : "delete"](target);
      if (isIntersecting && (stale.has(target) || !("loaded" in target.dataset))) load(target);
    }
  },
  { rootMargin: "300px", scrollMargin: "300px" },
);

export async function fetchFragment(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error((await response.json()).error);
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  localiseTimes(template.content);
  return template.content;
}

export function watchParts(root) {
  for (const part of root.querySelectorAll("[data-src]")) {
    observer.observe(part);
    if (part.dataset.rows && !("loaded" in part.dataset)) {
      part.style.minHeight = `${part.dataset.rows * ROW_HEIGHTS[part.className]}px`;
    }
  }
}

/** One request a part at a time: a change that comes meanwhile is fetched right after. */
export function load(part) {
  if (!loading.has(part)) loading.set(part, fill(part).finally(() => loading.delete(part)));
  return loading.get(part);
}

async function fill(part) {
  do {
    stale.delete(part);
    try {
      const fresh = await fetchFragment(part.dataset.src);
      morph(part, fresh.getElementById(part.id) ?? fresh);
    } catch (error) {
      stale.add(part);
      if (!("loaded" in part.dataset)) part.textContent = `This could not be loaded: ${error.message}`;
      return;
    }
    part.dataset.loaded = "";
    part.style.minHeight = "";
    watchParts(part);
    part.dispatchEvent(new Event("part-loaded", { bubbles: true }));
  } while (stale.has(part) && inView.has(part));
}

export function refreshParts() {
  for (const part of document.querySelectorAll("[data-src]")) stale.add(part);
  for (const part of inView) {
    if (part.isConnected) load(part);
    else inView.delete(part);
  }
}

/** Runs `action` at once, and then at most once every `pause` milliseconds. */
export function throttled(action, pause) {
  let waiting = false;
  let again = false;
  return async function run() {
    again = waiting;
    if (waiting) return;
    waiting = true;
    try {
      await action();
    } finally {
      setTimeout(() => {
        waiting = false;
        if (again) run();
      }, pause);
    }
  };
}
