// Compute and peak memory against one size, while the others stay as they are typed.
import { fill, html, svg } from "./dom.js";
import { model } from "./model.js";
import { section } from "./phrases.js";
import {
  areTied,
  completed,
  formulas,
  isFree,
  judgeOf,
  nextThatWorks,
  onSizes,
  typed,
} from "./sizes.js";

const SAMPLES = 48n;
const FEWEST_SAMPLES = 3;
const LEAST_END = 16n; // of the axis
const CHART = { width: 300, left: 2, top: 6, base: 70 };
const MEASURES = [
  { key: "macs", title: "Multiply-accumulates", step: 1000, units: ["", "k", "M", "G", "T", "P"] },
  {
    key: "peak",
    title: "Peak memory",
    step: 1024,
    units: ["B", "KiB", "MiB", "GiB", "TiB", "PiB"],
  },
];

const endless = new Map(model.cost?.endless); // what data decides without a bound: a usual size
const plotted = model.fields.filter((field) => isFree(field) || endless.has(field.name));

function inUnits(value, { step, units }) {
  let [amount, power] = [Number(value), 0];
  for (; amount >= 1000 && power < units.length - 1; power++) amount /= step;
  return `${power ? amount.toPrecision(3) : amount} ${units[power]}`.trim();
}

/** The sizes that work, spread from the least up to twice the present one. */
function samples([name, ...followers], others, present) {
  const judges = [name, ...followers].map(judgeOf);
  const works = (sizes) => {
    for (const follower of followers) sizes.set(follower, sizes.get(name));
    return judges.every((judge) => judge(sizes));
  };
  const end = 2n * present > LEAST_END ? 2n * present : LEAST_END;
  const found = new Set(works(new Map(others).set(name, present)) ? [present] : []);
  for (let [index, size] = [0n, -1n]; index <= SAMPLES && size <= end; index++) {
    const start = (end * index) / SAMPLES;
    if (size < start) size = nextThatWorks(name, others, start, 1n, works) ?? end + 1n;
    if (size <= end) found.add(size);
  }
  found.add(nextThatWorks(name, others, end, -1n, works)).delete(undefined);
  return [...found].sort((a, b) => (a < b ? -1 : 1));
}

/** The symbols that move and their sizes. One that can hardly move alone takes its equals along. */
function axisOf({ name }, sizes, present) {
  const equals = [...sizes.keys()].filter(
    (other) => other !== name && sizes.get(other) === sizes.get(name) && areTied(name, other),
  );
  const along = (moving) => ({ moving, axis: samples(moving, sizes, present) });
  const alone = along([name]);
  const together = alone.axis.length < FEWEST_SAMPLES ? along([name, ...equals]) : alone;
  return together.axis.length > alone.axis.length ? together : alone;
}

function chart(measure, label, points, present) {
  const { width, left, top, base } = CHART;
  const [end, most] = [
    points.at(-1).size,
    points.reduce((a, { value }) => (a > value ? a : value), 1n),
  ];
  const x = ({ size }) => left + ((width - 2 * left) * Number(size)) / Number(end || 1n);
  const y = ({ value }) => base - ((base - top) * Number(value)) / Number(most);
  const line = points.map((point) => `${x(point)},${y(point)}`).join(" ");
  const [readout, dot] = [html("code", {}), svg("circle", { r: 3.5 })];
  const pointAt = (point) => {
    fill(
      readout,
      point ? `${inUnits(point.value, measure)} at ${point.size}` : `none at ${present}`,
    );
    readout.title = point?.value.toLocaleString("en") ?? "";
    dot.setAttribute("transform", point ? `translate(${x(point)} ${y(point)})` : "scale(0)");
  };
  const rest = () => pointAt(points.find(({ size }) => size === present));
  const pointermove = ({ offsetX, currentTarget }) => {
    const away = (point) => Math.abs(x(point) - (offsetX * width) / currentTarget.clientWidth);
    pointAt(points.reduce((a, b) => (away(a) <= away(b) ? a : b)));
  };
  rest();
  const told = `${measure.title} against ${label}`;
  const drawing = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${base + 16}`,
      role: "img",
      "aria-label": told,
      pointermove,
      pointerleave: rest,
    },
    svg("path", { class: "axis", d: `M0 ${top}H${width}M0 ${base}H${width}` }),
    svg("polygon", { points: `${x(points[0])},${base} ${line} ${x(points.at(-1))},${base}` }),
    svg("polyline", { points: line }),
    svg("text", { x: 0, y: top + 12 }, inUnits(most, measure)),
    svg("text", { x: 0, y: base + 13 }, "0"),
    svg("text", { x: width, y: base + 13, "text-anchor": "end" }, `${label} = ${end}`),
    dot,
  );
  return html(
    "figure",
    { id: measure.key },
    html("figcaption", {}, measure.title, readout),
    drawing,
  );
}

function figures(field) {
  // A size that follows from others moves with the axis, whatever is typed for it.
  const given = new Map([...typed].filter(([name]) => plotted.some((one) => one.name === name)));
  for (const [name, usual] of endless) if (!given.has(name)) given.set(name, BigInt(usual));
  const present = given.get(field?.name);
  const sizes = completed(given) ?? (given.delete(field?.name) && completed(given));
  if (!sizes) return html("p", { class: "aside" }, "Found no sizes that work with those typed.");
  const here = present ?? sizes.get(field?.name);
  const { moving, axis } = field ? axisOf(field, sizes, here) : { moving: [], axis: [] };
  const movedTo = (size) => new Map([...sizes, ...moving.map((name) => [name, size])]);
  const figure = (measure) => {
    const row = model.cost[measure.key];
    const places = row === null ? [] : formulas.behind([row]);
    const at = (all) => formulas.evaluate(all, places).get(row);
    const points = axis.map((size) => ({ size, value: at(movedTo(size)) }));
    const known = points.filter(({ value }) => value !== undefined);
    if (known.length > 1 && known.some(({ value }) => value))
      return chart(measure, field.label, known, here);
    const value = at(sizes);
    return amountRow(measure.title, value === undefined ? "not bounded" : inUnits(value, measure));
  };
  const held = (name) => (moving.indexOf(name) > 0 ? field.label : sizes.get(name));
  const where = plotted
    .filter((other) => other !== field || axis.length < 2)
    .map(({ name, label }) => `${label} = ${held(name)}`)
    .join(", ");
  return [MEASURES.map(figure), where && html("p", { class: "aside" }, `with ${where}`)];
}

const amountRow = (title, amount) =>
  html("p", { class: "amount" }, title, html("code", {}, amount));

export function costSection() {
  const { cost } = model;
  if (!cost) return undefined;
  const options = plotted.map(({ label }) => html("option", {}, label));
  const choice = html("select", { id: "axis", change: () => redraw() }, options);
  choice.selectedIndex = Math.max(
    plotted.findIndex(({ usual }) => usual !== "1"),
    0,
  );
  const plots = html("div", { id: "plots" });
  const redraw = () => fill(plots, figures(plotted[choice.selectedIndex]));
  onSizes(redraw);
  return section(
    "Cost",
    plotted.length > 0 && html("label", { class: "against" }, "against ", choice),
    plots,
    amountRow("Weights", inUnits(cost.weights, MEASURES[1])),
    cost.notes.map((note) => html("p", { class: "aside" }, note)),
  );
}
