// Builds and updates elements. Text only ever becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const box = (className, ...children) => h("div", { className }, ...children);
export const span = (className, ...children) => h("span", { className }, ...children);
export const button = (className, onclick, ...children) =>
  h("button", { type: "button", className, onclick }, ...children);

// Only a change touches the element, since a screen reader announces each write to a live region.
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// Rebuilds only the items that changed, so that a selection, the focus and a click survive.
const sources = new WeakMap();
export function reconcile(parent, items, view) {
  const old = new Map([...parent.children].map((child) => [sources.get(child), child]));
  const wanted = items.map((item) => {
    const source = JSON.stringify(item);
    const element = old.get(source) ?? view(item);
    old.delete(source);
    sources.set(element, source);
    return element;
  });
  old.forEach((stale) => stale.remove());
  wanted.forEach((element, at) => {
    if (parent.children[at] !== element) parent.insertBefore(element, parent.children[at] ?? null);
  });
}

// Marks an element that may be rebuilt, so that the focus can find its successor.
export function named(name, element) {
  element.dataset.name = name;
  if (element.tabIndex < 0) element.tabIndex = -1;
  return element;
}

// Gives a function that focuses the control, else its successor, else its item, else the text box.
export function wayBackTo(control) {
  const name = control.closest("[data-name]")?.dataset.name;
  const labelOf = (element) => element.ariaLabel ?? element.textContent;
  return () => {
    const item = name && document.querySelector(`[data-name="${CSS.escape(name)}"]`);
    const controls = item ? [...item.querySelectorAll("button, a, select")] : [];
    const twin = controls.find((other) => labelOf(other) === labelOf(control));
    for (const target of [control, twin, item, $("text"), $("hide-turns")]) {
      if (target && target.checkVisibility()) target.focus({ preventScroll: true });
      if (target === document.activeElement) return;
    }
  };
}

export function keepingFocus(change) {
  const focused = document.activeElement;
  const goBack = wayBackTo(focused);
  change();
  const isLost = [focused, document.body].includes(document.activeElement);
  if (isLost && !focused.checkVisibility()) goBack();
}
