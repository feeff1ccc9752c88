// Keeps a served page true. A part with `data-calm` can wait a moment, and one with `data-every` is also fetched at
// that interval in seconds, as another process can forget a session. The page goes when a `data-vital` part has gone.

import { refreshParts, throttled } from "./parts.js";

const banner = document.getElementById("connection");
const timers = [];
let events;
let hasEnded = false;

function end() {
  hasEnded = true;
  events?.close();
  for (const timer of timers) clearInterval(timer);
}

function show(state) {
  banner.hidden = !state;
  for (const message of banner.children) message.hidden = message.dataset.state !== state;
}

function signedOut() {
  end();
  banner.querySelector("a").search = new URLSearchParams({ next: location.pathname + location.search });
  show("signed-out");
}

function gone() {
  end();
  document.title = "Forgotten · asz";
  for (const each of document.querySelectorAll("body > :not(.top, #palette, #gone)")) each.remove();
  document.getElementById("gone").hidden = false;
}

async function explainSilence() {
  const response = await fetch("/api/status").catch(() => null);
  if (response?.status === 401) signedOut();
  else if (events.readyState !== EventSource.OPEN) show("offline");
}

function listen(session) {
  const refreshCalm = throttled(() => {
    document.dispatchEvent(new Event("session-changed"));
    return refreshParts("[data-src][data-calm]");
  }, 1000);
  const changed = throttled(() => refreshParts("[data-src]:not([data-calm])").then(() => void refreshCalm()), session === "*" ? 700 : 20);
  // A browser keeps few connections to one server, so a tab that nobody sees gives its own up.
  const connect = () => {
    events?.close();
    if (document.hidden || hasEnded) return;
    events = new EventSource("/api/events");
    events.onopen = () => {
      show(null);
      changed();
    };
    events.onerror = () => {
      explainSilence();
      if (events.readyState === EventSource.CLOSED) setTimeout(connect, 3000);
    };
    events.onmessage = (event) => {
      if (session === "*" || JSON.parse(event.data).sessions.some(({ id }) => id === session)) changed();
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
  const every = (seconds, action) => timers.push(setInterval(() => document.hidden || action(), seconds * 1000));
  every(1, () => document.querySelector("[data-poll]") && changed());
  for (const part of document.querySelectorAll("[data-every]")) every(part.dataset.every, () => refreshParts(`#${part.id}`));
}

export function keepLive() {
  document.addEventListener("part-failed", ({ target, detail: status }) => {
    if (status === 401) signedOut();
    else if (status === 404 && "vital" in target.dataset) gone();
  });
  const live = document.querySelector("[data-live]");
  if (live) listen(live.dataset.live);
}
