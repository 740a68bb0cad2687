// Finds modules, nodes and tensors by name, op or type, wherever they are folded.
import { byId, fill, html } from "./dom.js";
import { groups, groupsAround, nodes, spelled, tensors } from "./model.js";
import { select } from "./selection.js";

const MOST_MATCHES = 40;

const searchField = byId("search");
const matchList = byId("matches");
let searchable;
let matches = [];
let activeMatch = 0;

function allSearchable() {
  const path = (group) =>
    [group, ...groupsAround(group)]
      .reverse()
      .slice(1)
      .map(({ title }) => title);
  const entries = [
    ...groups.slice(1).map((group) => [path(group).join("/"), group.note, { group }]),
    ...nodes.filter(({ role }) => role === "node").map((node) => [node.name, node.kind, { node }]),
    ...tensors.map((tensor) => [tensor.name, spelled(tensor.type), { tensor }]),
  ];
  return entries.map(([name, note, subject]) => ({
    name,
    note,
    subject,
    text: comparable(`${name} ${note}`),
  }));
}

const comparable = (text) => text.normalize("NFKC").toLowerCase();

function find() {
  const query = comparable(searchField.value).trim();
  const words = query.split(/\s+/);
  searchable ??= allSearchable();
  const found = query
    ? searchable.filter(({ text }) => words.every((word) => text.includes(word)))
    : [];
  const rank = ({ text }) => (text.startsWith(`${query} `) ? 0 : text.includes(query) ? 1 : 2);
  matches = found.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_MATCHES);
  const option = (match, index) =>
    html(
      "li",
      { id: `match-${index}`, role: "option", click: () => take(match) },
      html("span", { class: "name" }, match.name),
      html("code", { class: "aside" }, match.note),
    );
  const rest = found.length - matches.length;
  const remark = found.length ? rest && `${rest.toLocaleString("en")} more` : "Nothing matches";
  fill(matchList, matches.map(option), remark && html("li", { class: "aside" }, remark));
  showMatches(Boolean(query));
  highlight(0);
}

function showMatches(isShown) {
  matchList.hidden = !isShown;
  searchField.setAttribute("aria-expanded", isShown);
}

function highlight(index) {
  if (!matches.length) return;
  activeMatch = (index + matches.length) % matches.length;
  matches.forEach((_, each) =>
    byId(`match-${each}`).setAttribute("aria-selected", each === activeMatch),
  );
  searchField.setAttribute("aria-activedescendant", `match-${activeMatch}`);
  byId(`match-${activeMatch}`).scrollIntoView({ block: "nearest" });
}

function take(match) {
  byId("graph").focus();
  select(match.subject);
}

function onSearchKey(event) {
  if (event.key === "ArrowDown") highlight(activeMatch + 1);
  else if (event.key === "ArrowUp") highlight(activeMatch - 1);
  else if (event.key === "Enter" && matches.length) take(matches[activeMatch]);
  else if (event.key === "Escape") byId("graph").focus();
  else return;
  event.preventDefault();
}

export function enableSearch() {
  searchField.addEventListener("input", find);
  searchField.addEventListener("focus", find);
  searchField.addEventListener("blur", () => showMatches(false));
  searchField.addEventListener("keydown", onSearchKey);
  matchList.addEventListener("mousedown", (event) => event.preventDefault()); // no blur before the click
}
