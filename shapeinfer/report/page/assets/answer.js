// The report beside the graph: status, inputs, outputs, requirements, risks and the rest.
import { nearestSizes, safeIf } from "./details.js";
import { byId, fill, firstOf, html } from "./dom.js";
import { sizesSection } from "./fields.js";
import { model, spelled, tensors } from "./model.js";
import { judged, section, tensorRow } from "./phrases.js";
import { costSection } from "./plot.js";
import { onSelection, select, selection } from "./selection.js";

const cards = new Map(); // by finding

/** Tensors of one type whose names differ only in their numbers share a row. */
function endRows(indexes) {
  const keyOf = ({ name, type }) => JSON.stringify([name.replace(/[._]?\d+/g, ""), spelled(type)]);
  const families = Map.groupBy(
    indexes.map((index) => tensors[index]),
    keyOf,
  );
  const rows = [...families.values()].flatMap((all) =>
    all.length > 3 ? [all] : all.map((t) => [t]),
  );
  return firstOf(rows, 6, (all) => {
    const [tensor] = all;
    if (all.length === 1) return tensorRow(tensor, () => select({ tensor }));
    const name = `${all.at(-1).name.replace(/\d+/g, "*")} ×${all.length}`;
    return tensorRow(tensor, () => select({ tensors: all }), name);
  });
}

function blame({ nodes }) {
  const more = nodes.length > 1 ? ` and ${nodes.length - 1} more` : "";
  return nodes.length > 0 && html("p", { class: "aside" }, `at ${nodes[0].name}${more}`);
}

function card(finding) {
  const { kind, head, formula } = finding;
  const isCondition = formula !== undefined;
  const element = html(
    "button",
    { class: `card ${kind}`, "aria-pressed": "false", click: () => select({ finding }) },
    html(isCondition ? "code" : "p", { class: "head" }, head),
    kind === "conflicts" ? nearestSizes(finding) : blame(finding),
    safeIf(finding),
  );
  cards.set(finding, element);
  return isCondition ? judged(element, formula) : element;
}

function assumptionRow({ head, notes, formula }) {
  const row = html(
    "div",
    { class: "assumed" },
    html("code", {}, head),
    " ",
    html("span", { class: "aside" }, notes),
  );
  return judged(row, formula);
}

export function showAnswer() {
  document.title = `${model.title} · shapeinfer`;
  fill(byId("title"), model.title);
  fill(byId("status"), model.status).className = model.status;
  fill(byId("summary"), model.summary);
  const listed = (findings) => firstOf(findings, 5, card);
  const lines = (texts) => firstOf(texts, 5, (text) => html("p", { class: "line" }, text));
  const needsNothing = !model.requires.length && !model.conflicts.length;
  fill(
    byId("answer"),
    section("Conflicts", listed(model.conflicts)),
    section("Inputs", endRows(model.inputs)),
    section("Outputs", endRows(model.outputs)),
    sizesSection(),
    section(
      "Requires",
      listed(model.requires),
      needsNothing && html("p", { class: "aside" }, "No requirement was found."),
    ),
    section("Risks", listed(model.risks)),
    section("Unresolved", listed(model.unresolved)),
    section("Stale", listed(model.stale)),
    costSection(),
    section("Sizes that the inputs do not decide", lines(model.symbols)),
    section("Assumes", firstOf(model.assumptions, 8, assumptionRow)),
    section("Notes", lines(model.notes)),
  );
}

onSelection(() => {
  for (const [finding, element] of cards) {
    element.setAttribute("aria-pressed", finding === selection.subject.finding);
  }
});
