// What is selected: one `tensor`, several `tensors`, a `node`, a `group`, a `finding`, or nothing.
// With `inPlace`, it was clicked in the picture, which then keeps its folds.
import { pathOf } from "./paths.js";

export const selection = { subject: {}, path: pathOf({}) };
const selectionListeners = [];

export function onSelection(listener) {
  selectionListeners.push(listener);
}

export function select(subject) {
  Object.assign(selection, { subject, path: pathOf(subject) });
  for (const listener of selectionListeners) listener();
}
