// Starts the page.
import { showAnswer } from "./answer.js";
import { frameAll, zoom } from "./camera.js";
import { byId } from "./dom.js";
import { folding, refold } from "./folding.js";
import { draw, drawFromTheTop, drawn, reveal } from "./graph.js";
import { ZOOM_STEP, enableKeys } from "./keys.js";
import { model } from "./model.js";
import { enableSearch } from "./search.js";
import { onSelection, select, selection } from "./selection.js";

const onClick = (id, act) => byId(id).addEventListener("click", () => act());

function switchTheme() {
  const { style } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
}

function switchArithmetic() {
  folding.showsArithmetic = byId("arithmetic").checked;
  draw(selection.path.chosen[0] ?? drawn.boxes[0]);
}

function startOver() {
  select({});
  folding.revealed = new Set();
  refold();
  drawFromTheTop();
}

onClick("theme", switchTheme);
onClick("arithmetic", switchArithmetic);
onClick("refold", startOver);
onClick("fit", frameAll);
onClick("zoom-in", () => zoom(ZOOM_STEP));
onClick("zoom-out", () => zoom(1 / ZOOM_STEP));
onSelection(reveal); // after the details, which take room from the graph
enableSearch();
enableKeys();
showAnswer();
byId("arithmetic").checked = false; // a browser may restore it
byId("details").hidden = !model.conflicts.length;
refold();
drawFromTheTop();
if (model.conflicts.length) select({ finding: model.conflicts[0] });
performance.mark("shown");
