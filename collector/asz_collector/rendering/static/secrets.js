// Shows a new token once, and never puts it in an address or the history.

import { submitted } from "./forms.js";

const dialog = document.getElementById("secret");
dialog?.addEventListener("close", () => location.reload());

for (const form of document.querySelectorAll("[data-gives-secret]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const response = await submitted(form, "POST", event.submitter);
    if (!response) return;
    const { token } = await response.json();
    dialog.querySelector("code").textContent = dialog.querySelector("[data-copy]").dataset.copy = token;
    dialog.showModal();
  });
}
