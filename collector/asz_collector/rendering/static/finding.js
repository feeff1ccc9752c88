// Finds words in one session, through its folds and sub-agents. The server searches, since most steps are not fetched.

import { throttled } from "./parts.js";
import { go, linkTo, replay } from "./selection.js";

const MAX_MATCHES = 500;

export function setUpFind(form) {
  const { q: input } = form.elements;
  const output = form.querySelector("output");
  let found = { words: "", hits: [], hasMore: false };
  let position = -1;

  function showCount() {
    const count = `${found.hits.length}${found.hasMore ? "+" : ""}`;
    output.value = !found.words ? "" : !found.hits.length ? "No match" : position < 0 ? `${count} found` : `${position + 1} of ${count}`;
    form.classList.toggle("has-matches", found.hits.length > 0);
  }

  async function search() {
    const words = input.value.trim();
    if (words === found.words) return;
    const query = new URLSearchParams({ q: words, session: replay.dataset.session, limit: MAX_MATCHES });
    const answer = words ? await fetch(`/api/search?${query}`).then((response) => response.json(), () => ({ error: "No connection" })) : { hits: [] };
    if (words !== input.value.trim()) return;
    [found, position] = [{ words: answer.error ? "" : words, hits: (answer.hits ?? []).reverse(), hasMore: Boolean(answer.next) }, -1];
    showCount();
    if (answer.error) output.value = answer.error;
  }

  async function move(by) {
    await search();
    if (!found.hits.length) return;
    position = (Math.max(position, by < 0 ? 0 : -1) + by + found.hits.length) % found.hits.length;
    showCount();
    const { step, snippet, highlights } = found.hits[position];
    const characters = [...snippet]; // The server counts code points.
    const marks = new Set(highlights.map(([start, end]) => characters.slice(start, end).join("")));
    await go(`${linkTo("steps", step)}?${new URLSearchParams([...marks].map((mark) => ["mark", mark]))}`);
    input.focus({ preventScroll: true });
  }

  input.addEventListener("input", throttled(search, 250));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") document.getElementById("panes").focus();
    if (event.key !== "Enter") return;
    event.preventDefault();
    move(event.shiftKey ? -1 : 1);
  });
  form.addEventListener("click", ({ target }) => target.dataset.find && move(Number(target.dataset.find)));
}
