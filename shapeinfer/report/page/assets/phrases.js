// Types and formulas in the panels, which follow the sizes as they are typed.
import { fill, html } from "./dom.js";
import { onSizes, reading, valueOf } from "./sizes.js";

const redrawers = new WeakMap();

function live(element, redraw) {
  element.classList.add("live");
  redrawers.set(element, redraw);
  redraw();
  return element;
}

onSizes(() => {
  for (const element of document.querySelectorAll(".live")) redrawers.get(element)();
});

export function phraseView(phrase) {
  const element = html("code", { class: "type" });
  const pieceView = (piece) => {
    const { text, look } = reading(piece);
    return html("span", { class: look, title: look === "valued" && piece[0] }, text);
  };
  return live(element, () => fill(element, phrase.map(pieceView)));
}

/** Marks an element as met or broken by the sizes. */
export function judged(element, row) {
  const verdict = html("span", { class: "verdict" });
  element.prepend(verdict);
  return live(element, () => {
    const value = valueOf(row);
    element.classList.toggle("met", value === 1n);
    element.classList.toggle("broken", value === 0n);
    fill(verdict, value !== undefined && (value ? "✓ holds" : "✗ broken"));
  });
}

export function tensorRow(tensor, click, name = tensor.name) {
  const named = html("span", { class: "name" }, name);
  return html("button", { class: "row tensor", click }, named, phraseView(tensor.type));
}

export function section(title, ...content) {
  const isEmpty = !content.flat(Infinity).some(Boolean);
  return !isEmpty && html("section", { "aria-label": title }, html("h2", {}, title), content);
}
