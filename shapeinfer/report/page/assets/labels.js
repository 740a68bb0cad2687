// The texts in the graph, and the room that they take. A formula wraps, and is never cut.
import { groupsAround, spelled } from "./model.js";
import { reading } from "./sizes.js";

export const LINE_HEIGHT = 15;
const LINE_LENGTH = 58; // characters
const LONGEST_NAME = 36;
const MOST_TYPES = 4; // on one edge; a click lists them all

const ruler = document.createElement("canvas").getContext("2d");
const rootStyle = getComputedStyle(document.documentElement);
const FONTS = {
  title: `600 12.5px ${rootStyle.getPropertyValue("--sans")}`,
  note: `11px ${rootStyle.getPropertyValue("--sans")}`,
  type: `11px ${rootStyle.getPropertyValue("--mono")}`,
};

export function widthOf(text, font) {
  ruler.font = FONTS[font];
  return ruler.measureText(text).width;
}

export function shortened(name) {
  const letters = [...name];
  if (letters.length <= LONGEST_NAME) return name;
  const end = letters.slice(1 - LONGEST_NAME).join("");
  return `…${end.replace(/^[^/]*(?=\/)/, "")}`;
}

/** A box's two lines. A node's name leaves out what the frames around it say. */
export function captionOf(box) {
  if (!box.reads) return { title: shortened(box.title), note: box.note };
  if (box.role !== "node") return { title: shortened(box.name), note: "" };
  const said = groupsAround(box).flatMap((group) => group.title.split("/"));
  const path = box.name.split("/").filter(Boolean);
  while (path.length > 1 && said.includes(path[0])) path.shift();
  if (path.at(-1) === box.kind) path.pop();
  return { title: shortened(box.kind), note: shortened(path.join("/")) };
}

/** An edge's lines, each with its pieces and the tensors that it speaks of. */
export function linesOf(edge, read = reading) {
  const alike = [...Map.groupBy(edge.tensors, ({ type }) => spelled(type)).values()];
  const shown = alike.length > MOST_TYPES ? alike.slice(0, MOST_TYPES - 1) : alike;
  const lines = shown.flatMap((tensors) => {
    const count = tensors.length > 1 ? [` ×${tensors.length}`] : [];
    return wrapped([...tensors[0].type, ...count].map(read)).map((pieces) => ({ pieces, tensors }));
  });
  const rest = alike.slice(shown.length).flat();
  const more = { pieces: [read(`and ${rest.length} more`)], tensors: rest };
  return rest.length ? [...lines, more] : lines;
}

export const lineWidth = ({ pieces }) => widthOf(pieces.map(({ text }) => text).join(""), "type");

function wrapped(pieces) {
  const lines = [[]];
  let length = 0;
  for (const { text, look } of pieces) {
    for (const word of text.length > LINE_LENGTH ? text.split(/(?<= )/) : [text]) {
      if (length + word.length > LINE_LENGTH && length && !/^[,\]]/.test(word)) {
        lines.push([]);
        length = 0;
      }
      lines.at(-1).push({ text: word, look });
      length += word.length;
    }
  }
  return lines;
}
