// What forms and buttons do on every served page.

import { fetchFragment, refreshParts } from "./parts.js";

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
  form.reset();
  form.closest("dialog")?.close();
  refreshParts();
}

/** The values that exist are looked up only for a reader who is about to filter. */
function offerValues(bar) {
  for (const list of bar.querySelectorAll("datalist[data-values]:empty")) {
    list.append("");
    fetchFragment(list.dataset.values).then((options) => list.replaceChildren(options), console.warn);
  }
}

/** A page that is served over plain HTTP may not write to the clipboard. */
async function copy(button) {
  if (!navigator.clipboard) return prompt("Copy this:", button.dataset.copy);
  await navigator.clipboard.writeText(button.dataset.copy);
  button.textContent = "Copied";
  setTimeout(() => button.replaceChildren("Copy"), 1500);
}

export function setUpForms() {
  document.addEventListener("change", ({ target }) => "submits" in target.dataset && target.form.requestSubmit());
  document.addEventListener("submit", (event) => {
    if (!event.target.dataset.send) return;
    event.preventDefault();
    send(event.target, event.submitter);
  });
  document.addEventListener("click", ({ target }) => {
    if (target.dataset.opens) document.getElementById(target.dataset.opens).showModal();
    else if ("closes" in target.dataset) target.closest("dialog").close();
    else if (target.dataset.copy) copy(target);
  });
  for (const bar of document.querySelectorAll(".filter-bar")) {
    for (const type of ["pointerenter", "focusin"]) bar.addEventListener(type, () => offerValues(bar), { once: true });
    bar.addEventListener("formdata", ({ formData }) => {
      for (const [name, value] of [...formData]) if (!value) formData.delete(name);
    });
  }
}
