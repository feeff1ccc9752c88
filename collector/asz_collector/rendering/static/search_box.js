// The search box of a list: its suggestions, and the keys that move through them.

import { fetchFragment, throttled } from "./parts.js";

export function setUpSearchBox(form) {
  const input = form.elements.find;
  const list = form.querySelector("#suggestions");
  const box = input.parentElement;

  const suggest = throttled(async () => {
    const offered = await fetchFragment(`/parts/suggestions?${new URLSearchParams(new FormData(form))}`).catch(() => null);
    if (!offered || document.activeElement !== input) return;
    list.replaceChildren(offered);
    list.hidden = !list.firstElementChild;
  }, 150);

  for (const type of ["input", "click"]) input.addEventListener(type, suggest);
  // Safari gives no focus to a link that is clicked, so the list would close before the click arrives.
  list.addEventListener("pointerdown", (event) => event.preventDefault());
  list.addEventListener("click", ({ target }) => {
    const completion = target.closest("[data-completion]")?.dataset.completion;
    if (!completion) return;
    input.value = completion;
    input.focus();
    suggest();
  });
  box.addEventListener("focusout", ({ relatedTarget }) => {
    if (!box.contains(relatedTarget)) list.hidden = true;
  });
  box.addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape" && !list.hidden) {
      event.preventDefault();
      input.focus();
      list.hidden = true;
    } else if (by) {
      event.preventDefault();
      if (list.hidden) suggest();
      const stops = [input, ...list.children];
      stops[stops.indexOf(document.activeElement) + by]?.focus();
    }
  });
}
