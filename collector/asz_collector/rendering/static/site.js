// What every served page does: the theme, search, moving through lists, and live updates.

import { keepPlace } from "./bookmark.js";
import { setUpForms } from "./forms.js";
import { bindKeys } from "./keys.js";
import { setUpIndex, setUpSessionList } from "./lists.js";
import { keepLive } from "./live.js";
import { fetchFragment, throttled, watchParts } from "./parts.js";
import { setUpSearchBox } from "./search_box.js";
import { localiseTimes } from "./times.js";

const root = document.documentElement;
const palette = document.getElementById("palette");
const form = palette.querySelector("form");
const hits = document.getElementById("palette-hits");

/** In a cookie, so that the server draws the next page with it. */
function remember(name, value) {
  document.cookie = `${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=lax`;
}

function setUpTheme() {
  root.dataset.theme = document.cookie.match(/asz_theme=(\w+)/)?.[1] ?? "";
  document.getElementById("theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    remember("asz_theme", root.dataset.theme);
    dispatchEvent(new Event("resize")); // The time axis draws itself again.
  });
}

function moveFocus(within, by) {
  const rows = [...within.querySelectorAll("[data-row]")].filter((row) => row.checkVisibility());
  const next = rows[rows.indexOf(document.activeElement) + by];
  next?.focus();
  return next;
}

function openSearch(event) {
  event?.preventDefault();
  palette.showModal();
  form.elements.q.select();
}

async function search() {
  const query = new URLSearchParams(new FormData(form));
  hits.replaceChildren(await fetchFragment(`/parts/search?${query}&limit=20`).catch((error) => error.message));
}

function setUpSearch() {
  document.getElementById("open-search")?.addEventListener("click", openSearch);
  document.addEventListener("keydown", (event) => {
    if (event.key === "k" && (event.ctrlKey || event.metaKey)) openSearch(event);
  });
  form.addEventListener("input", throttled(search, 120));
  palette.addEventListener("click", (event) => event.target === palette && palette.close());
  palette.addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    if (!moveFocus(hits, by) && by < 0) form.elements.q.focus();
  });
}

remember("asz_zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
setUpTheme();
setUpSearch();
for (const bar of document.querySelectorAll(".filter-bar")) setUpSearchBox(bar);
for (const list of document.querySelectorAll("#session-list")) setUpSessionList(list, remember);
if (document.getElementById("index")) setUpIndex();
document.addEventListener("click", ({ target }) => target.closest("#more") || document.getElementById("more")?.removeAttribute("open"));
localiseTimes(document);
watchParts(document);
bindKeys({ "/": openSearch });
if (!document.getElementById("replay")) {
  bindKeys({ j: () => moveFocus(document, 1), k: () => moveFocus(document, -1) });
  keepPlace();
}
setUpForms();
keepLive();
