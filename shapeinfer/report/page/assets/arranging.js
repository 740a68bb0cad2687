// Gives each box, frame and edge of the picture its place. dagre lays out each level.
import { picture } from "./folding.js";
import { LINE_HEIGHT, captionOf, lineWidth, linesOf, shortened, widthOf } from "./labels.js";
import { levelsOf } from "./levels.js";
import { groups, spelled } from "./model.js";
import { placeRail, withRails } from "./rails.js";
import { allEdgesOf, route } from "./routes.js";

const SPACING = { nodesep: 26, edgesep: 14, ranksep: 36 };
const PADDING = 20; // inside a frame

/** `places` holds a centre, a width and a height for each box and frame. */
export function arranged() {
  const shown = picture();
  const levels = levelsOf(shown);
  const places = new Map(shown.boxes.map((box) => [box, boxSize(box)]));
  for (const [group, level] of [...levels].reverse())
    places.set(group, layOut(group, level, places));
  for (const [group, level] of levels)
    moveInto(places.get(group), level, places, group === groups[0]);
  for (const level of [...levels.values()].reverse()) route(level, levels, places);
  return { ...shown, edges: [...levels.values()].flatMap(allEdgesOf), places };
}

/** Places the members around the level's own origin, and gives the size of its frame. */
function layOut(group, level, places) {
  const { top, bottom, members, stretches } = level;
  Object.assign(level, withRails([top, ...members, bottom], stretches));
  const ends = (side) => new Set(level.edges.map((edge) => edge[side]));
  const [left, reached] = [ends("from"), ends("to")];
  const borders = [top, bottom].filter((border) => left.has(border) || reached.has(border));
  for (const point of borders) places.set(point, { width: 1, height: 1 });
  level.placed = [...borders, ...members];
  level.placed.forEach((member, index) => (places.get(member).v = `${index}`));
  const link = (from, to, more) => ({ v: places.get(from).v, w: places.get(to).v, ...more });
  for (const edge of level.edges) {
    edge.line = link(edge.from, edge.to, { ...labelSize(edge), weight: 2 });
  }
  // Unseen links keep every member between the top and the bottom.
  const ties = [...members].flatMap((member) => [
    ...(left.has(top) && !reached.has(member) ? [link(top, member)] : []),
    ...(reached.has(bottom) && !left.has(member) ? [link(member, bottom)] : []),
  ]);
  const lines = [...level.edges.map(({ line }) => line), ...ties];
  if (members.size)
    globalThis.dagre.layout(
      level.placed.map((m) => places.get(m)),
      lines,
      SPACING,
      {},
    );
  for (const rail of level.rails.toSorted((a, b) => a.taps.length - b.taps.length)) {
    placeRail(rail, labelSize(rail).height, places, contentsOf(level, places));
  }
  level.extent = extentOf(level, places);
  const [x0, y0, x1, y1] = level.extent;
  return {
    width: Math.max(x1 - x0, widthOf(shortened(group.title), "note") + 48),
    height: y1 - y0,
  };
}

/** The places of all that is in a level: members, bends, labels and the rails so far. */
function contentsOf({ placed, edges, rails }, places) {
  return [
    ...placed.map((member) => places.get(member)),
    ...edges.flatMap(({ line, isBare }) => [
      ...line.points.slice(1, -1),
      ...(isBare ? [] : [line]),
    ]),
    ...rails.flatMap(({ line }) => line ?? []),
  ];
}

/** The frame's left, top, right and bottom. Where edges cross those, they are its own. */
function extentOf(level, places) {
  const extent = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y, width = 0, height = 0 } of contentsOf(level, places)) {
    extent[0] = Math.min(extent[0], x - width / 2 - PADDING);
    extent[1] = Math.min(extent[1], y - height / 2 - PADDING);
    extent[2] = Math.max(extent[2], x + width / 2 + PADDING);
    extent[3] = Math.max(extent[3], y + height / 2 + PADDING);
  }
  const [left, top, right, bottom] = extent;
  return [left, places.get(level.top)?.y ?? top, right, places.get(level.bottom)?.y ?? bottom];
}

/** Outer levels come first, so the frame is where it stays. */
function moveInto(frame, { placed, edges, rails, extent: [x0, y0, x1, y1] }, places, isOutermost) {
  if (isOutermost) Object.assign(frame, { x: 0, y: 0 });
  const points = [...edges, ...rails].flatMap(({ line }) => [line, ...line.points]);
  for (const point of [...placed.map((member) => places.get(member)), ...points]) {
    point.x += frame.x - (x0 + x1) / 2;
    point.y += frame.y - (y0 + y1) / 2;
  }
}

function boxSize(box) {
  const { title, note } = captionOf(box);
  const margin = box.reads ? 28 : 56;
  const width = Math.max(widthOf(title, "title"), widthOf(note, "note"), 36) + margin;
  return { width, height: note ? 40 : 28 };
}

/** By the formulas, so that the picture keeps still while sizes are typed. */
function labelSize(edge) {
  if (edge.isBare) return {};
  const lines = linesOf(edge, (piece) => ({ text: spelled([piece]) }));
  const width = Math.max(...lines.map(lineWidth)) + 12;
  return { width, height: lines.length * LINE_HEIGHT + 2, labelpos: "r", labeloffset: 3 };
}
