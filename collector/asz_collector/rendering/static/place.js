// The reader's place, which the address holds after its #: folds, scroll position, filter and inspector.

const byDefault = new WeakMap();
const FOLDS = "details[id]:not(#more)";
const FIELDS = ["kind", "unfolded", "inspected", "finding", "following", "at", "offset"];

/** `folds` has only those that the reader has changed. */
export const place = { folds: new Map() };

/** In an export, the stream, Talk or step comes first. Returns it. */
export function readPlace() {
  const hash = location.hash.slice(1);
  const values = new URLSearchParams(hash);
  for (const name of FIELDS) place[name] = values.get(name) ?? "";
  const listed = (name, isOpen) => (values.get(name)?.split(" ") ?? []).map((id) => [id, isOpen]);
  place.folds = new Map([...listed("open", true), ...listed("shut", false)]);
  const [first] = hash.split("&");
  return first.includes("=") ? "" : first;
}

export function withPlace(address) {
  const listed = (isOpen) => [...place.folds.keys()].filter((id) => place.folds.get(id) === isOpen).join(" ");
  const values = [...FIELDS.map((name) => [name, place[name]]), ["open", listed(true)], ["shut", listed(false)]];
  const text = String(new URLSearchParams(values.filter(([, value]) => value)));
  return text ? `${address}${address.includes("#") ? "&" : "#"}${text}` : address || "#";
}

function unchanged(fold) {
  if (!byDefault.has(fold)) byDefault.set(fold, fold.open);
  return (Boolean(place.unfolded) && fold.matches(".work")) || byDefault.get(fold);
}

export function setFold(fold, isOpen) {
  if (isOpen === unchanged(fold)) place.folds.delete(fold.id);
  else place.folds.set(fold.id, isOpen);
  fold.open = isOpen;
}

function wanted(fold) {
  const usual = unchanged(fold);
  return place.folds.get(fold.id) ?? usual;
}

export function applyFolds(root, { onlyNew = false } = {}) {
  for (const fold of root.querySelectorAll(FOLDS)) if (!onlyNew || !byDefault.has(fold)) fold.open = wanted(fold);
}

export function onReaderFolds(root, action) {
  root.addEventListener(
    "toggle",
    ({ target: fold }) => {
      if (!fold.matches(FOLDS) || fold.open === wanted(fold)) return;
      setFold(fold, fold.open);
      action(fold);
    },
    { capture: true },
  );
}
