// The nodes and tensors that lead to what is selected.
import { nodesIn, partsOf } from "./model.js";

const MOST_FOLLOWED = 32; // of the nodes that an entry blames

/**
 * `chosen` are the nodes that the subject is about, and `shown` its own tensors.
 * `nodes` and `tensors` are all on the way there.
 */
export function pathOf({ tensor, tensors, node, group, finding }) {
  const path = { chosen: [], shown: new Set(), nodes: new Set(), tensors: new Set() };
  if (node) {
    path.chosen = [node];
    path.tensors = new Set(node.reads);
    path.shown = new Set(node.makes);
  } else if (group) {
    const inside = nodesIn(group);
    const visible = inside.filter(({ arithmetic }) => !arithmetic);
    path.nodes = new Set(visible.length ? visible : inside);
  } else if (finding) {
    followFinding(path, finding);
  } else if (tensor || tensors) {
    path.shown = new Set(tensors ?? [tensor]);
    if (tensor) path.chosen = tensor.maker ? [tensor.maker] : tensor.readers.slice(0, 1);
    else for (const { maker } of tensors) if (maker) path.nodes.add(maker);
    const roots = tensor ? partsOf(tensor).flatMap(({ step }) => step ?? []) : [];
    followSteps(path, path.chosen, roots);
  }
  for (const chosen of path.chosen) path.nodes.add(chosen);
  return path;
}

function followFinding(path, finding) {
  const makers = finding.tensors.flatMap(({ maker }) => maker ?? []);
  path.chosen = finding.nodes.length ? finding.nodes : makers;
  if (finding.kind === "unresolved" || finding.kind === "stale") {
    path.shown = new Set(finding.tensors);
    for (const maker of makers) path.nodes.add(maker);
  } else if (finding.steps.length) {
    followSteps(path, path.chosen, finding.steps);
  } else {
    // No size is at fault, but a value, a type or a rank.
    for (const tensor of path.chosen[0]?.reads ?? []) {
      followBack(path, [{ reads: [tensor] }], ({ maker }) => maker && !maker.reads.length);
    }
  }
}

/** A derivation skips the nodes that only pass a size on. The path does not. */
function followSteps(path, ends, roots) {
  const link = (starts, { tensor }) => {
    if (!tensor?.maker) return;
    if (!starts.includes(tensor.maker)) {
      followBack(path, starts, (other) => other === tensor, tensor.maker.order);
    }
    path.nodes.add(tensor.maker);
  };
  for (const root of roots) {
    for (const end of ends.slice(0, MOST_FOLLOWED)) {
      const bearers = end.reads.filter((read) => partsOf(read).some(({ step }) => step === root));
      const starts = bearers.length ? bearers.map((read) => ({ reads: [read] })) : [end];
      for (const start of starts) link([start], root);
    }
  }
  const seen = new Set(roots);
  for (const step of seen) {
    for (const source of step.sources) {
      if (step.tensor?.maker) link([step.tensor.maker], source);
      seen.add(source);
    }
  }
}

/** Adds the shortest way back from these nodes to a tensor that is wanted. */
function followBack(path, starts, isWanted, earliest = 0) {
  const reached = new Map(starts.map((start) => [start, undefined]));
  for (const [node] of reached) {
    for (const tensor of node.reads) {
      if (!tensor.maker || tensor.maker.order < earliest) continue;
      if (isWanted(tensor)) {
        for (let link = { tensor, node }; link; link = reached.get(link.node)) {
          path.tensors.add(link.tensor);
          path.nodes.add(link.tensor.maker);
        }
        return;
      }
      if (!reached.has(tensor.maker)) reached.set(tensor.maker, { tensor, node });
    }
  }
}
