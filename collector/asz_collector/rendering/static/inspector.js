// The evidence panel, and the buttons that fetch the rest of a long text.

import { fetchFragment } from "./parts.js";

const panel = document.getElementById("inspector");
const content = document.getElementById("inspected");
let wanted;

export const isInspecting = () => !panel.hidden;

export function closeInspector() {
  panel.hidden = true;
}

export async function inspect(address) {
  [wanted, panel.hidden] = [address, false];
  const fragment = await fetchFragment(address).catch((error) => `This could not be loaded: ${error.message}`);
  if (wanted === address) content.replaceChildren(fragment);
}

export async function showMore(button) {
  button.disabled = true;
  try {
    const piece = await (await fetch(`${button.dataset.more}&start=${button.dataset.start}`)).json();
    const block = document.createElement("div");
    block.textContent = piece.text;
    // The server counts code points.
    button.dataset.start = Number(button.dataset.start) + [...piece.text].length;
    button.previousElementSibling.append(block);
    button.hidden = !piece.truncated;
  } finally {
    button.disabled = false;
  }
}

document.getElementById("close-inspector").addEventListener("click", closeInspector);
