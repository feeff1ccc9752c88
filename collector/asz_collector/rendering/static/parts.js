// An element with `data-src` is a part: it is fetched when it comes into view, and again after a change.

import { morph } from "./morph.js";
import { localiseTimes } from "./times.js";

const ROW_HEIGHTS = { talks: 190, steps: 28, contents: 40 };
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
  // Only the templates escape a transcript's text, so nothing else may become markup.
  if (!response.headers.get("Content-Type")?.startsWith("text/html")) {
    throw Object.assign(new Error((await response.json()).error), { status: response.status });
  }
  if (!response.ok) throw new Error(response.statusText);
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
      if (!("loaded" in part.dataset)) part.textContent = `This could not be loaded (${error.message}). Reload the page to try again.`;
      part.dispatchEvent(new CustomEvent("part-failed", { bubbles: true, detail: error.status }));
      return;
    }
    part.dataset.loaded = "";
    part.style.minHeight = "";
    watchParts(part);
    part.dispatchEvent(new Event("part-loaded", { bubbles: true }));
  } while (stale.has(part) && inView.has(part));
}

/** Resolves when those in view are up to date. */
export function refreshParts(selector = "[data-src]") {
  for (const part of inView) if (!part.isConnected) inView.delete(part);
  const parts = [...document.querySelectorAll(selector)];
  for (const part of parts) stale.add(part);
  return Promise.all(parts.filter((part) => inView.has(part) || "vital" in part.dataset).map(load));
}

/** Runs `action` at once. After each run it waits `pause` milliseconds, and `rest` times as long as the run took. */
export function throttled(action, pause, rest = 0) {
  let waiting = false;
  let again = false;
  return async function run() {
    again = waiting;
    if (waiting) return;
    waiting = true;
    const began = performance.now();
    try {
      await action();
    } finally {
      setTimeout(() => {
        waiting = false;
        if (again) run();
      }, pause + rest * (performance.now() - began));
    }
  };
}
