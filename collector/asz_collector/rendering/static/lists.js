// The list of sessions: tagging several rows at once, and the list that stays beside a session.

import { bindKeys } from "./keys.js";
import { load, refreshParts } from "./parts.js";

// The list beside a session has the filter of the list that the reader came from, for as long as the tab lives.
const QUERY = "asz_list";
const chosen = () => [...document.querySelectorAll("[data-chosen]:checked")];

async function tagChosen(form) {
  const body = JSON.stringify({ kind: "tag", name: form.elements.name.value });
  const refusals = [];
  for (const box of chosen()) {
    const address = `/api/sessions/${encodeURIComponent(box.dataset.chosen)}/annotations`;
    const response = await fetch(address, { method: "POST", headers: { "Content-Type": "application/json" }, body }).catch(() => null);
    if (response?.ok) box.checked = false;
    else refusals.push((await response?.json())?.error ?? "no connection");
  }
  await refreshParts();
  form.querySelector("output").value = refusals.length ? `${refusals.length} not tagged: ${refusals[0]}` : "";
  if (!refusals.length) document.getElementById("choose-all").checked = false;
}

export function setUpIndex() {
  sessionStorage.setItem(QUERY, location.search);
  document.addEventListener("change", ({ target }) => {
    if (target.id === "choose-all") for (const box of document.querySelectorAll("[data-chosen]")) box.checked = target.checked;
  });
  document.addEventListener("submit", (event) => {
    if (event.target.id !== "tag-chosen") return;
    event.preventDefault();
    tagChosen(event.target);
  });
}

export function setUpSessionList(aside, remember) {
  const [form, rows] = aside.children;
  const toggle = document.getElementById("toggle-list");
  const query = new URLSearchParams(sessionStorage.getItem(QUERY) ?? "");
  const links = () => [...rows.querySelectorAll(".listed")];
  const current = () => links().find((link) => link.dataset.session === aside.dataset.session);

  function show(changes) {
    for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
    sessionStorage.setItem(QUERY, query);
    rows.dataset.src = `/parts/session-list?${query}`;
    return refreshParts(`#${rows.id}`);
  }

  async function step(by) {
    if (!("loaded" in rows.dataset)) await load(rows);
    const next = links()[links().indexOf(current()) + by];
    const more = rows.querySelector('[data-list-page]:not([data-list-page=""])');
    if (next) return location.assign(next.href);
    if (by < 0 || !more) return;
    show({ cursor: more.dataset.listPage });
    await load(rows);
    location.assign(links()[0].href);
  }

  rows.dataset.src = `/parts/session-list?${query}`;
  form.elements.find.value = query.get("find") ?? "";
  form.addEventListener("input", () => show({ find: form.elements.find.value, cursor: "" }));
  form.addEventListener("submit", (event) => event.preventDefault());
  rows.addEventListener("part-loaded", () => {
    const link = current();
    if (link && !link.ariaCurrent) aside.scrollTop = link.offsetTop - aside.clientHeight / 3;
    link?.setAttribute("aria-current", "page");
  });
  rows.addEventListener("click", ({ target }) => {
    if ("listPage" in target.dataset) show({ cursor: target.dataset.listPage });
    if (target.id !== "clear-list") return;
    form.reset();
    show(Object.fromEntries([...query.keys()].map((name) => [name, ""])));
  });
  toggle.addEventListener("click", () => {
    toggle.ariaExpanded = toggle.ariaExpanded !== "true";
    remember("asz_list", toggle.ariaExpanded === "true" ? "open" : "closed");
    dispatchEvent(new Event("resize")); // The time axis draws itself again.
  });
  bindKeys({ "]": () => step(1), "[": () => step(-1), s: () => toggle.click() });
}
