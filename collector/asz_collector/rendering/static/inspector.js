// The evidence panel, and the buttons that fetch the rest of a long text.

import { fetchFragment, watchParts } from "./parts.js";

const panel = document.getElementById("inspector");

/** With no address it closes. What it shows is a part, so it is kept up to date. */
export function inspect(address) {
  panel.hidden = !address;
  const shown = document.getElementById("inspected");
  if (shown?.dataset.src === address) return;
  shown?.remove();
  if (!address) return;
  const part = panel.appendChild(Object.assign(document.createElement("div"), { id: "inspected" }));
  Object.assign(part.dataset, { src: address, calm: "" });
  watchParts(panel);
}

export async function showMore(button) {
  button.disabled = true;
  try {
    const piece = await fetchFragment(button.dataset.more);
    button.previousElementSibling.append(...piece.querySelector("pre").childNodes);
    const next = piece.querySelector("[data-more]");
    if (next) [button.dataset.more, button.textContent] = [next.dataset.more, next.textContent];
    else button.remove();
  } catch (error) {
    button.textContent = `That did not work (${error.message}). Try again`;
  } finally {
    button.disabled = false;
  }
}
