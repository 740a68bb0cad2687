// Elements are built from here alone. A string is always a text node, never markup.

export const byId = (id) => document.getElementById(id);

export function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces what an element holds. Lists may nest, and whatever is falsy is left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) element.append(...(element instanceof HTMLElement ? breakable(child) : [child]));
  }
  return element;
}

/** A long name wraps after a slash rather than inside a word. */
function breakable(child) {
  if (typeof child !== "string") return [child];
  const parts = child.split(/(?<=\w\/)(?=\w)/);
  return parts.flatMap((part) => [document.createElement("wbr"), part]).slice(1);
}

/** The first few items, and a button that shows more. */
export function firstOf(items, most, show) {
  if (items.length === most + 1) most++; // which takes no more room than the button
  const rest = items.slice(most);
  const click = () => {
    const shown = firstOf(rest, 200, show).flat().filter(Boolean);
    more.replaceWith(...shown);
    shown[0].focus();
  };
  const more = html("button", { class: "more", click }, `${rest.length.toLocaleString("en")} more`);
  return [...items.slice(0, most).map((item) => show(item)), rest.length > 0 && more];
}
