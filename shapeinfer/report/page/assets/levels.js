// Each open group is laid out by itself. An edge that crosses frames has a stretch in each.
import { groups, groupsAround } from "./model.js";

/** By open group: its members, and the stretches between them and its own top and bottom. */
export function levelsOf({ boxes, frames, edges }) {
  const levels = new Map([groups[0], ...frames].map((group) => [group, new Level()]));
  for (const box of boxes) {
    for (const member of [box, ...groupsAround(box)]) levels.get(member.group)?.members.add(member);
  }
  for (const edge of edges) {
    const [up, down] = [edge.from, edge.to].map((box) => [box, ...groupsAround(box)]);
    while (up.at(-1) === down.at(-1)) [up, down].forEach((side) => side.pop());
    const [from, to] = [up.pop(), down.pop()];
    const add = (member, ...ends) => levels.get(member.group).add(edge, ...ends);
    for (const member of up) add(member, member, levels.get(member.group).bottom);
    add(from, from, to);
    for (const member of down) add(member, levels.get(member.group).top, member);
  }
  return levels;
}

class Level {
  top = { role: "border" };
  bottom = { role: "border" };
  members = new Set(); // in the order of running
  stretches = [];
  #between = new Map();

  /** An edge bears its label where it arrives. */
  add(edge, from, to) {
    if (!this.#between.has(from)) this.#between.set(from, new Map());
    const leaving = this.#between.get(from);
    if (!leaving.has(to)) {
      leaving.set(to, { from, to, tensors: new Set(), readers: new Set(), isBare: to !== edge.to });
      this.stretches.push(leaving.get(to));
    }
    for (const tensor of edge.tensors) leaving.get(to).tensors.add(tensor);
    for (const reader of edge.readers) leaving.get(to).readers.add(reader);
  }
}
