// Draws the picture, and keeps it in step with the folding, the selection and the sizes.
import { arranged } from "./arranging.js";
import { bringIntoView, follow, frameAll, frameIfLegible, jumpTo } from "./camera.js";
import { byId, fill, svg } from "./dom.js";
import { boxOf, folding, unfoldTo } from "./folding.js";
import { groupsAround, model, nodesIn } from "./model.js";
import { select, selection } from "./selection.js";
import { boxShape, edgeShape, frameShape, labelShape, tabShape } from "./shapes.js";
import { broken, onSizes } from "./sizes.js";

const MOST_UNFOLDED = 3; // of the nodes that an entry blames

export let drawn = { boxes: [], frames: [], edges: [], places: new Map() };
export const elements = new Map(); // by box

function selectTensors(all) {
  select({ ...(all.length > 1 ? { tensors: all } : { tensor: all[0] }), inPlace: true });
}

export function activate(box) {
  if (box.reads) select({ node: box });
  else setOpen(box, true);
}

export function setOpen(group, isOpen) {
  if (isOpen) folding.open.add(group);
  else folding.open.delete(group);
  draw(group);
  bringIntoView(drawn.places.get(group));
}

/** Lays the picture out anew. `anchor` keeps its place on the screen, if it has one. */
export function draw(anchor) {
  const before = drawn.places.get(anchor);
  drawn = arranged();
  const { boxes, frames, edges, places } = drawn;
  elements.clear();
  for (const box of boxes)
    elements.set(
      box,
      boxShape(box, places.get(box), () => activate(box)),
    );
  for (const edge of edges) {
    edge.element = edgeShape(edge, () => selectTensors([...edge.tensors]));
    edge.label = svg("g", { class: "label" });
  }
  fill(
    byId("scene"),
    frames.map((frame) => frameShape(frame, places.get(frame))),
    edges.map(({ element }) => element),
    edges.map(({ label }) => label),
    [...elements.values()],
    frames.map((frame) => tabShape(frame, places.get(frame), () => setOpen(frame, false))),
  );
  showSizes();
  showSelection();
  const top = ({ x, y, height }) => ({ x, y: y - height / 2 });
  if (before && places.has(anchor)) follow(top(before), top(places.get(anchor)));
}

export function drawFromTheTop() {
  draw();
  const places = drawn.boxes.map((box) => drawn.places.get(box)).sort((a, b) => a.y - b.y);
  const upper = places.filter(({ y }) => y < places[0].y + byId("graph").clientHeight);
  const area = surroundings(areaOf(upper));
  if (places.length) frameAll(area.width < byId("graph").clientWidth / 0.8 ? area : places[0]);
}

function mark(name, nodes) {
  const marked = new Set([...nodes].map(boxOf));
  for (const [box, element] of elements) element.classList.toggle(name, marked.has(box));
}

function showSizes() {
  for (const edge of drawn.edges) {
    fill(
      edge.label,
      edge.labels.map((place) => labelShape(edge, place, selectTensors)),
    );
  }
  const failing = model.conflicts.flatMap(({ nodes }) => nodes.slice(0, 1));
  mark("failing", [...failing, ...broken().flatMap(({ nodes }) => nodes)]);
}

function showSelection() {
  const { path, subject } = selection;
  byId("graph").classList.toggle("has-path", path.nodes.size > 0 && !subject.node);
  mark("lit", path.nodes);
  mark("chosen", path.chosen);
  mark(
    "open-ended",
    model.unresolved.flatMap(({ nodes }) => nodes),
  );
  for (const edge of drawn.edges) {
    const carried = [...edge.tensors];
    const isRead = [...edge.readers].some((node) => path.nodes.has(node));
    const isLit = carried.some((t) => path.shown.has(t) || (isRead && path.tensors.has(t)));
    for (const element of [edge.element, edge.label]) element.classList.toggle("lit", isLit);
  }
}

/** Unfolds as far as what is chosen, and shows the size arithmetic that its path runs through. */
export function reveal() {
  const { path, subject } = selection;
  const [openBefore, revealedBefore] = [folding.open.size, folding.revealed];
  const first = path.chosen.slice(0, MOST_UNFOLDED);
  if (!subject.inPlace) for (const node of first) unfoldTo(node);
  if (subject.group) unfoldTo(subject.group);
  folding.revealed = new Set([...path.nodes].filter(({ arithmetic }) => arithmetic));
  const isSame = [...folding.revealed].every((node) => revealedBefore.has(node));
  const target = subject.group ? nodesIn(subject.group)[0] : first[0];
  if (isSame && folding.open.size === openBefore) {
    folding.revealed = revealedBefore;
    showSelection();
  } else {
    draw(target && [target, ...groupsAround(target)].find((member) => drawn.places.has(member)));
  }
  const place = drawn.places.get(subject.group ?? (target && boxOf(target)));
  if (!place || subject.inPlace) return;
  if (subject.finding && frameIfLegible(litArea())) return;
  jumpTo(subject.group ? place : surroundings(place));
}

/** With room for the labels beside and above it. */
const surroundings = ({ x, y, width, height }) => ({
  x: x + 90,
  y,
  width: width + 180,
  height: height + 80,
});

function litArea() {
  const boxes = drawn.boxes.filter((box) => elements.get(box).classList.contains("lit"));
  const labelled = drawn.edges.filter(
    ({ label, taps }) => !taps && label.classList.contains("lit"),
  );
  return areaOf([
    ...boxes.map((box) => drawn.places.get(box)),
    ...labelled.flatMap(({ labels }) => labels),
  ]);
}

function areaOf(places) {
  const span = (centre, length) => {
    const ends = places.flatMap((place) =>
      [-0.5, 0.5].map((side) => place[centre] + side * place[length]),
    );
    const [low, high] = [Math.min(...ends), Math.max(...ends)];
    return { [centre]: (low + high) / 2, [length]: high - low };
  };
  return { ...span("x", "width"), ...span("y", "height") };
}

onSizes(showSizes);
