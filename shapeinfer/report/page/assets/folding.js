// Which groups are open and which nodes show, and the boxes and edges that this leaves.
import { groups, groupsAround, nodes, nodesIn } from "./model.js";

const ENOUGH_BOXES = 12; // at first
const MOST_BOXES = 48;

export const folding = { open: new Set(), revealed: new Set(), showsArithmetic: false };

const shows = (node) => !node.arithmetic || folding.showsArithmetic || folding.revealed.has(node);
const opensByItself = ({ role }) => role === "module" || role === "part";

function shownIn(group) {
  return [...group.nodes.filter(shows), ...group.groups.filter((g) => nodesIn(g).some(shows))];
}

/** Opens the largest modules until there is enough to see. Layers open together or not at all. */
export function refold() {
  const open = (folding.open = new Set([groups[0]]));
  let count = shownIn(groups[0]).length;
  for (let fresh = [groups[0]]; fresh.length;) {
    const inner = fresh.flatMap((outer) => outer.groups).filter(opensByItself);
    const alike = Map.groupBy(inner, ({ title }) => title.replace(/\d+/g, ""));
    const size = (family) => family.flatMap(nodesIn).length;
    fresh = [];
    for (const family of [...alike.values()].sort((a, b) => size(b) - size(a))) {
      const gain = family.flatMap(shownIn).length - family.length;
      if (count < ENOUGH_BOXES && count + gain <= MOST_BOXES) {
        count += gain;
        fresh.push(...family);
        for (const group of family) open.add(group);
      }
    }
  }
}

export function unfoldTo(member) {
  for (const group of groupsAround(member)) folding.open.add(group);
}

/** What stands for a node in the picture: itself, or the outermost folded group around it. */
export function boxOf(node) {
  return groupsAround(node).findLast((group) => !folding.open.has(group)) ?? node;
}

/** The boxes in the order of running, the open groups, and an edge for each pair of boxes. */
export function picture() {
  const boxes = new Map(nodes.filter(shows).map((node) => [node, boxOf(node)]));
  const into = new Map();
  for (const [node, to] of boxes) {
    if (!into.has(to)) into.set(to, new Map());
    for (const tensor of node.reads) {
      const from = boxes.get(tensor.maker);
      if (!from || from === to) continue;
      const edge = into.get(to).get(from) ?? { from, to, tensors: new Set(), readers: new Set() };
      edge.tensors.add(tensor);
      edge.readers.add(node);
      into.get(to).set(from, edge);
    }
  }
  const frames = new Set([...into.keys()].flatMap(groupsAround));
  return {
    boxes: [...into.keys()],
    frames: groups.filter((group) => group.group && frames.has(group)),
    edges: [...into.values()].flatMap((edges) => [...edges.values()]),
  };
}
