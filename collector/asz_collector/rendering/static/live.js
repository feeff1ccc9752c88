// Keeps a served page true. A part with `data-calm` can wait a moment, and one with `data-every` is also fetched at
// that interval in seconds, as another process can forget a session. The page goes when a `data-vital` part has gone.

import { refreshParts, throttled } from "./parts.js";

const SESSION_LINKS = 'main a[href^="/sessions/"]';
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

/** A browser keeps few connections to one server, so a tab that nobody sees gives its own up. */
function listen(onChanges, onConnection) {
  const connect = () => {
    events?.close();
    if (document.hidden || hasEnded) return;
    events = new EventSource("/api/events");
    events.onopen = () => {
      show(null);
      onConnection?.();
    };
    events.onerror = () => {
      explainSilence();
      if (events.readyState === EventSource.CLOSED) setTimeout(connect, 3000);
    };
    events.onmessage = (event) => onChanges(JSON.parse(event.data).sessions);
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

function followParts(session) {
  const refreshCalm = throttled(() => {
    document.dispatchEvent(new Event("session-changed"));
    return refreshParts("[data-src][data-calm]");
  }, 1000);
  const changed = throttled(() => refreshParts("[data-src]:not([data-calm])").then(() => void refreshCalm()), session === "*" ? 700 : 20);
  // It catches up with what came before the connection. A page that has only just been drawn gets a moment first.
  const catchUp = () => setTimeout(changed, Math.max(0, 1000 - performance.now()));
  listen((sessions) => (session === "*" || sessions.some(({ id }) => id === session)) && changed(), catchUp);
  const every = (seconds, action) => timers.push(setInterval(() => document.hidden || action(), seconds * 1000));
  every(1, () => document.querySelector("[data-poll]") && changed());
  for (const part of document.querySelectorAll("[data-every]")) every(part.dataset.every, () => refreshParts(`#${part.id}`));
}

/** An answer that is dear to work out, such as a search's, stays as it is until a session in it is forgotten. */
function dropForgotten(sessions) {
  const linked = [...document.querySelectorAll(SESSION_LINKS)].map((link) => decodeURIComponent(link.pathname.split("/")[2]));
  if (sessions.some(({ id, revision }) => revision === "0" && linked.some((each) => each.endsWith(id)))) location.reload();
}

export function keepLive() {
  document.addEventListener("part-failed", ({ target, detail: status }) => {
    if (status === 401) signedOut();
    else if (status === 404 && "vital" in target.dataset) gone();
  });
  const live = document.querySelector("[data-live]");
  if (live) followParts(live.dataset.live);
  else if (document.querySelector(SESSION_LINKS)) listen(dropForgotten);
}
