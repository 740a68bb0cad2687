// The data that the page was written with, and look-ups in it.
import { byId } from "./dom.js";

export const model = JSON.parse(byId("data").textContent);
export const { nodes, tensors, groups, steps } = model;

for (const group of groups) Object.assign(group, { groups: [], nodes: [] });
for (const tensor of tensors) {
  const maker = nodes[tensor.maker];
  Object.assign(tensor, { maker, type: model.types[tensor.type], readers: [] });
}
nodes.forEach((node, order) => {
  const reads = node.reads.map((index) => tensors[index]);
  Object.assign(node, { order, reads, makes: [], group: groups[node.group] });
  node.group.nodes.push(node);
  for (const tensor of new Set(reads)) tensor.readers.push(node);
});
for (const tensor of tensors) tensor.maker?.makes.push(tensor);
for (const group of groups) {
  group.group = groups[group.group];
  group.group?.groups.push(group);
}
for (const step of steps) {
  step.tensor = tensors[step.tensor];
  step.sources = (step.sources ?? []).map((index) => steps[index]);
}
for (const kind of ["conflicts", "requires", "risks", "unresolved", "stale", "assumptions"]) {
  for (const finding of model[kind]) {
    finding.kind = kind;
    finding.nodes = finding.nodes.map((index) => nodes[index]);
    finding.tensors = finding.tensors.map((index) => tensors[index]);
    finding.steps = finding.steps.map((index) => steps[index]);
  }
}

/** The groups around a node or a group, from the inside out. */
export function groupsAround(member) {
  const around = [];
  for (let group = member.group; group; group = group.group) around.push(group);
  return around;
}

export function nodesIn(group) {
  return [...group.nodes, ...group.groups.flatMap(nodesIn)];
}

/** Each dim and each element that is a formula, with the last step of its derivation. */
export function partsOf(tensor) {
  return (tensor.parts ?? []).map((index) => {
    const [phrase, step] = model.parts[index];
    return { phrase, step: steps[step] };
  });
}

/** A phrase is a list of plain strings, and of [text, row] for each formula. */
export function spelled(phrase) {
  return phrase.map((piece) => (typeof piece === "string" ? piece : piece[0])).join("");
}
