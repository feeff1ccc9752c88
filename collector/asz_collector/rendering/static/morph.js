// Brings an element's children up to date in place, so that scroll position, focus and what is unfolded survive.

// What the reader or a script sets, and the server does not know.
const KEPT = new Set(["open", "aria-current", "data-loaded", "style"]);

export function morph(element, fresh) {
  const byId = new Map([...element.children].filter((child) => child.id).map((child) => [child.id, child]));
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const [id, child] of byId) if (!wanted.has(id)) child.remove();
  let here = element.firstChild;
  for (const node of [...fresh.childNodes]) {
    const old = node.id ? byId.get(node.id) : here && !here.id && here.nodeName === node.nodeName ? here : null;
    byId.delete(node.id);
    if (old && old === here) here = here.nextSibling;
    else element.insertBefore(old ?? node, here);
    if (old) update(old, node);
  }
  while (here) {
    const next = here.nextSibling;
    here.remove();
    here = next;
  }
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // Output keeps what "Show more" added; its id changes with its length. A part fetches its own content.
  if (old.matches(".output")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (KEPT.has(name) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  if (!old.dataset.src) morph(old, fresh);
}
