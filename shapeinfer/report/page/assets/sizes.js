// The sizes that are typed, what follows from them, and the search for sizes that work.
import { Formulas } from "./formulas.js";
import { model } from "./model.js";

const USUAL = [256n, 224n, 128n, 64n, 32n, 16n, 8n, 4n, 2n, 1n];
const FARTHEST = 4096n; // that a search strays from a size
const MOST_TRIES = 50000;

export const formulas = new Formulas(model.formulas);
export const typed = new Map();
let current = formulas.evaluate(typed);
const sizeListeners = [];

const conditions = [...model.requires, ...model.assumptions];
for (const condition of conditions) condition.symbols = formulas.symbolsIn(condition.formula);

export const valueOf = (row) => current.get(row);
export const broken = () => conditions.filter(({ formula }) => valueOf(formula) === 0n);

/** Whether no other symbol decides it. */
export const isFree = (field) => !field.inner && model.formulas[field.formula].length === 2;

export const areTied = (a, b) => conditions.some(({ symbols }) => symbols.has(a) && symbols.has(b));

export function onSizes(listener) {
  sizeListeners.push(listener);
  listener();
}

export function setSizes(sizes) {
  for (const [name, size] of sizes) {
    if (size === undefined) typed.delete(name);
    else typed.set(name, size);
  }
  current = formulas.evaluate(typed);
  for (const listener of sizeListeners) listener();
}

/** Gives a test of whether sizes break no condition that names this symbol. */
export function judgeOf(name) {
  const rows = conditions.filter(({ symbols }) => symbols.has(name)).map(({ formula }) => formula);
  const places = formulas.behind(rows);
  return (sizes) => {
    const values = formulas.evaluate(sizes, places);
    return rows.every((row) => values.get(row) !== 0n);
  };
}

/** The first size that works from `start` on, going by `step`, while the others stay. */
export function nextThatWorks(name, sizes, start, step, works = judgeOf(name)) {
  const tried = new Map(sizes);
  for (let size = start; size >= 0n && (size - start) * step <= FARTHEST; size += step) {
    if (works(tried.set(name, size))) return size;
  }
  return undefined;
}

/** These sizes, with one that works for each input symbol that they leave open. */
export function completed(given) {
  const open = model.fields.filter((field) => isFree(field) && !given.has(field.name));
  const judges = open.map(({ name }) => judgeOf(name));
  const sizes = new Map(given);
  let tries = 0;
  const settle = (index) => {
    if (index === open.length) return true;
    for (const size of candidates(open[index])) {
      if (++tries > MOST_TRIES) break;
      if (judges[index](sizes.set(open[index].name, size)) && settle(index + 1)) return true;
    }
    sizes.delete(open[index].name);
    return false;
  };
  return settle(0) ? sizes : undefined;
}

function* candidates(field) {
  if (field.usual) yield BigInt(field.usual);
  yield* USUAL;
  for (let size = 3n; size <= FARTHEST; size++) yield size;
  yield 0n;
}

/** A piece of a phrase as it reads now: a formula that the sizes decide is its number. */
export function reading(piece) {
  if (typeof piece === "string")
    return { text: piece, look: /^\d/.test(piece) ? "number" : "mark" };
  const [text, row] = piece;
  const value = valueOf(row);
  return value === undefined ? { text, look: "formula" } : { text: `${value}`, look: "valued" };
}
