// A field for each size, with the nearest sizes that work where the typed one does not.
import { byId, fill, firstOf, html } from "./dom.js";
import { model } from "./model.js";
import { section } from "./phrases.js";
import { broken, completed, nextThatWorks, onSizes, setSizes, typed, valueOf } from "./sizes.js";

const inputs = new Map(); // by symbol

/** Undefined for what is no whole number. Thousands may be set apart, as in 16,000. */
function sizeIn(text) {
  const plain = text.normalize("NFKC").trim();
  const isWhole = /^(\d{1,30}|\d{1,3}([,_ ]\d{3}){1,9})$/.test(plain);
  return isWhole ? BigInt(plain.replace(/\D/g, "")) : undefined;
}

function enter(sizes) {
  for (const [name, size] of sizes) if (inputs.has(name)) inputs.get(name).value = size ?? "";
  setSizes(sizes);
}

function advice({ name, least, most }, text) {
  const size = typed.get(name);
  if (size === undefined) return text.trim() && "Type a whole number.";
  if (size < valueOf(least)) return `It is at least ${valueOf(least)}.`;
  if (size > valueOf(most)) return `It is at most ${valueOf(most)}.`;
  if (!broken().some(({ symbols }) => symbols.has(name))) return undefined;
  const nearest = [-1n, 1n].flatMap((step) => nextThatWorks(name, typed, size, step) ?? []);
  const chip = (other) => {
    const click = () => {
      enter([[name, other]]);
      inputs.get(name).focus();
    };
    return html("button", { class: "chip", click }, `${other}`);
  };
  return nearest.length ? ["Nearest that work ", nearest.map(chip)] : "No size nearby works.";
}

function fieldView(field) {
  const { name, label, formula, fixed, inner, most } = field;
  const input = html("input", {
    name,
    inputmode: "numeric",
    autocomplete: "off",
    disabled: fixed ?? false,
    value: fixed ? valueOf(formula) : (typed.get(name) ?? ""),
    title: fixed && "The options fix this size",
    input: () => setSizes([[name, sizeIn(input.value)]]),
  });
  const hint = html("p", { class: "advice", role: "status" });
  inputs.set(name, input);
  onSizes(() => {
    const bound = valueOf(most) === undefined ? "from data" : `≤ ${valueOf(most)}`;
    input.placeholder = valueOf(formula) ?? (inner ? bound : "any");
    fill(hint, !fixed && advice(field, input.value));
    input.setAttribute("aria-invalid", hint.hasChildNodes());
  });
  return html("div", { class: "field" }, html("label", {}, html("code", {}, label), input), hint);
}

function warn() {
  const [first, ...others] = broken();
  const more = others.length ? ` and ${others.length} more` : "";
  const outcome = first?.kind === "requires" ? "The model cannot run" : "The shapes are not proven";
  fill(
    byId("warning"),
    first && [`${outcome} at these sizes. They break `, html("code", {}, first.head), more],
  );
  byId("warning").hidden = !first;
  document.body.classList.toggle("is-broken", Boolean(first));
}

export function sizesSection() {
  const open = model.fields.filter(({ fixed }) => !fixed);
  const failure = html("p", { class: "advice", role: "status" });
  const fillIn = () => {
    const sizes = completed(typed);
    if (sizes) enter(sizes);
    else fill(failure, "Found no sizes that work with these.");
  };
  const clear = () => enter(open.map(({ name }) => [name, undefined]));
  const actions = html(
    "div",
    { class: "actions" },
    html(
      "button",
      { id: "fill-in", title: "Fill the empty fields with sizes that work", click: fillIn },
      "Fill in",
    ),
    html("button", { id: "clear", click: clear }, "Clear"),
  );
  onSizes(warn);
  onSizes(() => fill(failure));
  return section(
    "Try sizes",
    open.length > 0 && actions,
    firstOf(model.fields, 8, fieldView),
    open.length > 0 && failure,
  );
}
