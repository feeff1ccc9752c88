// Matches file names as a person types on the page Files, and folds files on the page Changes.

import { localiseTimes } from "./times.js";

const PAUSE_MS = 120;

const field = document.getElementById("file-name");
let asking;
let timer;

async function showMatches() {
  asking?.abort();
  asking = new AbortController();
  const typed = field.value.trim();
  let html = "";
  try {
    const address = `/parts/files?${new URLSearchParams({ path: typed })}`;
    const response = typed && (await fetch(address, { signal: asking.signal }));
    if (response.ok) html = await response.text();
  } catch (error) {
    // Without a connection the page keeps what it showed, and the form still works.
    if (error.name === "AbortError") return;
  }
  const matches = document.getElementById("file-matches");
  matches.innerHTML = html;
  localiseTimes(matches);
  document.getElementById("file-results").hidden = Boolean(html);
}

field?.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(showMatches, PAUSE_MS);
});

document.addEventListener("click", ({ target }) => {
  const link = target.closest(".changed-files a");
  if (link) document.querySelector(link.hash).open = true;
  if (target.id === "fold-files") {
    const open = target.textContent === "Expand all";
    for (const file of document.querySelectorAll(".changed-file")) file.open = open;
    target.textContent = open ? "Collapse all" : "Expand all";
  }
});
