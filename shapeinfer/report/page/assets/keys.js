// The keyboard. The graph is one stop of Tab, and has a cursor that moves from box to box.
import { bringIntoView, frameAll, pan, zoom } from "./camera.js";
import { byId } from "./dom.js";
import { boxOf } from "./folding.js";
import { activate, drawn, elements, setOpen } from "./graph.js";
import { nodesIn } from "./model.js";
import { onSelection, select, selection } from "./selection.js";

const DIRECTIONS = new Map([
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
]);
const PAN_STEP = 80;
export const ZOOM_STEP = 1.25;

let cursor;

function moveCursor(box) {
  byId("cursor")?.removeAttribute("id");
  cursor = box;
  elements.get(box)?.setAttribute("id", "cursor");
  byId("graph").setAttribute("aria-activedescendant", "cursor");
}

/** The nearest box in a direction. Straying from that costs more than going far. */
function boxTowards([right, down]) {
  const from = drawn.places.get(cursor);
  let [best, least] = [cursor, Infinity];
  for (const box of drawn.boxes) {
    const { x, y } = drawn.places.get(box);
    const ahead = (x - from.x) * right + (y - from.y) * down;
    const astray = Math.abs((x - from.x) * down + (y - from.y) * right);
    const cost = ahead + astray * (down ? 0.3 : 4);
    if (ahead > 1 && cost < least) [best, least] = [box, cost];
  }
  return best;
}

function onCursorKey(key) {
  const box = cursor;
  if (!elements.has(box)) {
    moveCursor(drawn.boxes[0]);
  } else if (DIRECTIONS.has(key)) {
    moveCursor(boxTowards(DIRECTIONS.get(key)));
  } else if (key !== "Backspace") {
    activate(box);
    moveCursor(
      box.reads
        ? box
        : nodesIn(box)
            .map(boxOf)
            .find((inner) => elements.has(inner)),
    );
  } else if (box.group.group) {
    setOpen(box.group, false);
    moveCursor(box.group);
  }
  if (cursor) bringIntoView(drawn.places.get(cursor));
}

function onGraphKey(event) {
  const { key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (DIRECTIONS.has(key) && event.shiftKey)
    pan(...DIRECTIONS.get(key).map((sign) => -sign * PAN_STEP));
  else if (DIRECTIONS.has(key) || ["Enter", " ", "Backspace"].includes(key)) onCursorKey(key);
  else if (key === "+" || key === "=") zoom(ZOOM_STEP);
  else if (key === "-") zoom(1 / ZOOM_STEP);
  else if (key === "0") frameAll();
  else return;
  byId("graph").classList.add("by-keys");
  event.preventDefault();
}

function onPageKey(event) {
  if (event.defaultPrevented) return;
  if (event.key === "Escape") select({});
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
    byId("search").select();
  }
}

export function enableKeys() {
  byId("graph").addEventListener("keydown", onGraphKey);
  byId("graph").addEventListener("pointerdown", () => byId("graph").classList.remove("by-keys"));
  addEventListener("keydown", onPageKey);
  onSelection(() => {
    const [chosen] = selection.path.chosen;
    moveCursor(selection.subject.group ?? (chosen ? boxOf(chosen) : cursor));
  });
}
