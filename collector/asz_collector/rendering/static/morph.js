// Brings an element's children up to date in place, so that scroll position, focus and what is unfolded survive.

// What the reader or a script sets, and the server does not know.
const KEPT = new Set(["open", "aria-current", "data-loaded", "style"]);

export function morph(element, fresh) {
  const byId = new Map([...element.children].filter((child) => child.id).map((child) => [child.id, child]));
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const gone = [...byId.values()].filter((child) => !wanted.has(child.id));
  const staying = new Set(gone.filter(isBeingRead));
  for (const child of gone) if (!staying.has(child)) child.remove();
  let here = element.firstChild;
  for (const node of [...fresh.childNodes]) {
    while (staying.has(here)) here = here.nextSibling;
    const old = node.id ? byId.get(node.id) : here && !here.id && here.nodeName === node.nodeName ? here : null;
    byId.delete(node.id);
    if (old && old === here) here = here.nextSibling;
    else element.insertBefore(old ?? node, here);
    if (old) update(old, node);
  }
  while (here) {
    const next = here.nextSibling;
    if (!staying.has(here)) here.remove();
    here = next;
  }
}

/** What has `data-stays` is not taken from under the reader's eyes. Its successor comes after it. */
function isBeingRead(element) {
  if (!("stays" in element.dataset && element.checkVisibility())) return false;
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  // Output keeps what "Show more" added; its id changes with its length. A part fetches its own content.
  if (old.matches(".output")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (KEPT.has(name) || (name === "class" && old.matches(".in-view")) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  if (!old.dataset.src) morph(old, fresh);
}
