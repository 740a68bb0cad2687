// The panel that tells of the selection: derivations, and what a node reads and makes.
import { byId, fill, firstOf, html } from "./dom.js";
import { partsOf } from "./model.js";
import { judged, phraseView, section, tensorRow } from "./phrases.js";
import { onSelection, select, selection } from "./selection.js";

const DEEPEST_INDENT = 6;
const KINDS = {
  conflicts: "Conflict",
  requires: "Requirement",
  risks: "Risk",
  unresolved: "Unresolved",
  stale: "Stale",
};

const aside = (text) => html("p", { class: "aside" }, text);
const sourceLine = (line) => line && aside(`at ${line}`);

const tensorRows = (all) =>
  firstOf(all, 8, (tensor) => tensorRow(tensor, () => select({ tensor })));

const nodeRows = (all) =>
  firstOf(all, 6, (node) =>
    html(
      "button",
      { class: "row", click: () => select({ node }) },
      html("span", { class: "name" }, node.name),
      html("span", { class: "aside" }, node.kind ?? node.role),
    ),
  );

/** Each step once. Only a fork in the tree is indented. */
function derivation(roots) {
  const listed = new Map();
  const pending = roots.map((root) => [root, 0]).reverse();
  while (pending.length) {
    const [step, depth] = pending.pop();
    if (listed.has(step)) continue;
    listed.set(step, depth);
    const deeper = depth + Number(step.sources.length > 1);
    pending.push(...step.sources.map((source) => [source, deeper]).reverse());
  }
  return listed.size > 0 && html("div", { class: "steps" }, firstOf([...listed], 24, stepRow));
}

function stepRow([{ text, tensor, notes = [], line }, depth]) {
  const [, claim, reason] = text.match(
    /^(.*?)(?:, ((?:by|as|which|given|inferred|a constant) .*))?$/s,
  );
  const row = html(
    "button",
    { class: "step", click: () => tensor && select({ tensor }) },
    html("code", {}, claim),
    [reason, ...notes, line && `at ${line}`].map((note) => note && aside(note)),
  );
  row.style.marginLeft = `${12 * Math.min(depth, DEEPEST_INDENT)}px`;
  return row;
}

function explanation(tensor) {
  const part = ({ phrase, step }) =>
    html(
      "div",
      { class: "part", tabindex: -1 },
      phraseView(phrase),
      derivation(step ? [step] : []),
    );
  return [
    section(
      "Unresolved",
      tensor.unresolved?.map((text) => html("p", {}, text)),
    ),
    section("Derivation", firstOf(partsOf(tensor), 12, part)),
  ];
}

function aboutTensor(tensor) {
  const { maker } = tensor;
  const isMade = maker?.role === "node";
  return {
    kind: isMade ? "Tensor" : maker ? "Input" : "Constant",
    title: tensor.name,
    body: [
      html("p", {}, phraseView(tensor.type)),
      sourceLine(maker?.line),
      explanation(tensor),
      section("Made by", isMade && nodeRows([maker])),
      section("Read by", nodeRows(tensor.readers)),
    ],
  };
}

function aboutNode(node) {
  if (node.role !== "node") return aboutTensor(node.makes[0] ?? node.reads[0]);
  return {
    kind: node.kind,
    title: node.name,
    body: [
      sourceLine(node.line),
      section("Reads", tensorRows(node.reads)),
      section("Makes", tensorRows(node.makes)),
      node.makes.length === 1 && explanation(node.makes[0]),
    ],
  };
}

export function nearestSizes({ nearest = [] }) {
  const chips = nearest.map((sizes) => html("code", { class: "chip" }, sizes));
  return (
    chips.length > 0 &&
    html("p", { class: "nearest" }, html("span", {}, "Nearest sizes that work"), chips)
  );
}

export function safeIf({ safeIf: piece }) {
  return (
    piece && judged(html("p", { class: "safe" }, "safe if ", html("code", {}, piece[0])), piece[1])
  );
}

function aboutFinding(finding) {
  return {
    kind: KINDS[finding.kind],
    title: finding.head,
    body: [
      sourceLine(finding.line),
      finding.notes.map((note) => html("p", {}, note)),
      nearestSizes(finding),
      safeIf(finding),
      section("Derivation", derivation(finding.steps)),
      section("Nodes", nodeRows(finding.nodes)),
      section("Tensors", tensorRows(finding.tensors)),
    ],
  };
}

function about({ tensor, tensors, node, finding }) {
  if (tensors)
    return { kind: "Edge", title: `${tensors.length} tensors`, body: tensorRows(tensors) };
  return tensor ? aboutTensor(tensor) : node ? aboutNode(node) : finding && aboutFinding(finding);
}

onSelection(() => {
  const panel = byId("details");
  const hadFocus = panel.contains(document.activeElement);
  const shown = about(selection.subject);
  const close = {
    class: "close",
    "aria-label": "Close",
    title: "Close (Esc)",
    click: () => select({}),
  };
  panel.hidden = !shown;
  fill(
    panel,
    shown && [
      html("button", close, "×"),
      html("p", { class: "kind" }, shown.kind),
      html("h3", {}, shown.title),
      shown.body,
    ],
  );
  panel.scrollTop = 0;
  if (hadFocus) (shown ? panel : byId("graph")).focus();
});
