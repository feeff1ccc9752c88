// What forms and buttons do on every served page.

import { refreshParts } from "./parts.js";

/** Sends a form to the API as JSON. Returns the response, or nothing once it has shown what went wrong. */
export async function submitted(form, method, submitter) {
  const problem = form.querySelector(".problem") ?? form.appendChild(Object.assign(document.createElement("span"), { className: "problem", role: "alert" }));
  problem.textContent = "";
  const fields = Object.fromEntries(new FormData(form, submitter));
  const body = Object.keys(fields).length ? JSON.stringify(fields) : undefined;
  form.inert = true;
  try {
    const response = await fetch(form.getAttribute("action"), { method, headers: { "Content-Type": "application/json" }, body });
    if (!response.ok) throw new Error((await response.json()).error);
    return response;
  } catch (error) {
    problem.textContent = `That did not work: ${error.message}`;
  } finally {
    form.inert = false;
  }
}

/** After a form with `data-send="METHOD"`, the page opens `data-then`, or its parts are fetched again. */
async function send(form, submitter) {
  if (!(await submitted(form, form.dataset.send, submitter))) return;
  if (form.dataset.then) return location.replace(form.dataset.then);
  if (!("keeps" in form.dataset)) form.reset();
  form.closest("dialog")?.close();
  refreshParts();
}

/** What a button copies: its own text, a text that it fetches, or the block after it. */
async function textToCopy(button) {
  if (!button.dataset.copyFrom) return button.dataset.copy || button.closest("section").querySelector("pre").textContent;
  const response = await fetch(button.dataset.copyFrom);
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

/** A page that is served over plain HTTP may not write to the clipboard. */
async function copy(button) {
  button.dataset.label ??= button.textContent;
  try {
    const text = await textToCopy(button);
    if (!navigator.clipboard) return prompt("Copy this:", text);
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Not copied";
  }
  setTimeout(() => button.replaceChildren(button.dataset.label), 1500);
}

/** The export links follow the checkbox above them, and give dates in the reader's time zone. */
function adjustExport(link) {
  const address = new URL(link.href);
  const isAnonymous = document.getElementById("anonymize")?.checked && address.searchParams.get("format") !== "bundle";
  address.searchParams.set("anonymize", Boolean(isAnonymous));
  address.searchParams.set("tz", Intl.DateTimeFormat().resolvedOptions().timeZone);
  link.href = address;
}

export function setUpForms() {
  document.addEventListener("change", ({ target }) => "submits" in target.dataset && target.form.requestSubmit());
  document.addEventListener("submit", (event) => {
    if (!event.target.dataset.send) return;
    event.preventDefault();
    send(event.target, event.submitter);
  });
  document.addEventListener("click", ({ target }) => {
    const exportLink = target.closest('a[download][href*="/export?"]');
    if (exportLink) adjustExport(exportLink);
    else if (target.dataset.opens) document.getElementById(target.dataset.opens).showModal();
    else if ("closes" in target.dataset) target.closest("dialog").close();
    else if ("copy" in target.dataset) copy(target);
  });
}
