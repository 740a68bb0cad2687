// The SVG of one box, frame, edge or label.
import { svg } from "./dom.js";
import { LINE_HEIGHT, captionOf, lineWidth, linesOf, shortened, widthOf } from "./labels.js";

const at = (x, y) => `translate(${x} ${y})`;
const corner = ({ x, y, width, height }) => at(x - width / 2, y - height / 2);

export function boxShape(box, place, click) {
  const { title, note } = captionOf(box);
  const { width, height } = place;
  const isGroup = !box.reads;
  const rx = box.role === "input" || box.role === "output" ? 14 : 6;
  const x = width / 2 + (isGroup ? 7 : 0);
  const name = isGroup ? `${box.title}, ${note}` : `${box.kind ?? box.role} ${box.name}`;
  const attributes = {
    class: `box ${box.role}${isGroup ? " folded" : ""}${box.arithmetic ? " arithmetic" : ""}`,
    transform: corner(place),
    role: "button",
    "aria-label": name,
    "aria-expanded": isGroup && "false",
    click,
  };
  return svg(
    "g",
    attributes,
    svg("title", {}, name),
    isGroup && svg("rect", { class: "behind", x: 3, y: 3, width, height, rx }),
    svg("rect", { width, height, rx }),
    isGroup && svg("path", { class: "sign", d: `M11 ${height / 2}h8m-4 -4v8` }),
    svg("text", { class: "title", x, y: note ? 17 : 18.5 }, title),
    note && svg("text", { class: "note", x, y: 32 }, note),
  );
}

export function frameShape(frame, place) {
  const { width, height } = place;
  return svg("rect", {
    class: `frame ${frame.role}`,
    transform: corner(place),
    width,
    height,
    rx: 10,
  });
}

/** It sits on the frame's upper left corner, and folds the group. */
export function tabShape(frame, place, click) {
  const title = shortened(frame.title);
  const width = widthOf(title, "note") + 32;
  return svg(
    "g",
    { class: "tab", transform: corner(place), role: "button", "aria-expanded": "true", click },
    svg("title", {}, `Fold ${frame.title}`),
    svg("rect", { x: 8, y: -9, width, height: 18, rx: 9 }),
    svg("path", { class: "sign", d: "M15 0h8" }),
    svg("text", { class: "note", x: 29, y: 4 }, title),
  );
}

export function edgeShape({ curve, tip }, click) {
  return svg(
    "g",
    { class: "edge", click },
    svg("path", { class: "reach", d: curve }),
    svg("path", { class: "line", d: curve }),
    tip && svg("path", { class: "head", d: arrowhead(tip) }),
  );
}

function arrowhead({ x, y, right, down }) {
  const [backX, backY] = [x - 6 * right, y - 6 * down];
  return `M${x} ${y}L${backX + 3 * down} ${backY + 3 * right}L${backX - 3 * down} ${backY - 3 * right}z`;
}

export function labelShape(edge, place, choose) {
  const lines = linesOf(edge);
  const width = Math.max(...lines.map(lineWidth)) + 10;
  const height = lines.length * LINE_HEIGHT + 2;
  const lineShape = ({ pieces, tensors }, index) =>
    svg(
      "text",
      { x: 5, y: index * LINE_HEIGHT + 12.5, click: () => choose(tensors) },
      pieces.map(({ text, look }) => svg("tspan", { class: look }, text)),
    );
  const upright = `${at(place.x, place.y)} rotate(-90) ${at(-width / 2, -height / 2)}`;
  const names = [...edge.tensors].map(({ name }) => name);
  return svg(
    "g",
    place.isUpright ? { class: "upright", transform: upright } : { transform: corner(place) },
    svg("title", {}, names.slice(0, 12).join("\n")),
    svg("rect", { width, height, rx: 4 }),
    lines.map(lineShape),
  );
}
