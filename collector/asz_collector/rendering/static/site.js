// What every served page does: the theme, search, moving through lists, and live updates.

import { setUpForms } from "./forms.js";
import { bindKeys } from "./keys.js";
import { fetchFragment, refreshParts, throttled, watchParts } from "./parts.js";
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

function listen(live) {
  const session = live.dataset.live;
  const changed = throttled(() => {
    refreshParts();
    document.dispatchEvent(new Event("session-changed"));
  }, session === "*" ? 700 : 100);
  let events;
  // A browser keeps few connections to one server, so a tab that nobody sees gives its own up.
  const connect = () => {
    events?.close();
    if (document.hidden) return;
    events = new EventSource("/api/events");
    events.onopen = events.onerror = (event) => {
      document.getElementById("connection").hidden = event.type === "open";
      document.getElementById("connection").textContent = "No connection to asz";
      if (event.type === "open") changed();
      else if (events.readyState === EventSource.CLOSED) setTimeout(connect, 3000);
    };
    events.onmessage = (event) => {
      if (session === "*" || JSON.parse(event.data).sessions.some(({ id }) => id === session)) changed();
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
  setInterval(() => live.querySelector("[data-poll]") && changed(), 1000);
  setInterval(() => live.querySelector(".running") && !document.hidden && changed(), 30_000);
}

remember("asz_zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
setUpTheme();
setUpSearch();
localiseTimes(document);
watchParts(document);
bindKeys({ "/": openSearch });
if (!document.getElementById("replay")) bindKeys({ j: () => moveFocus(document, 1), k: () => moveFocus(document, -1) });
setUpForms();
for (const live of document.querySelectorAll("[data-live]")) listen(live);
