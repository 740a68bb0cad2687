// Turns places into curves: straight past each row, and bending between the rows.

const CORNER = 14; // of a box, which edges keep clear of
const BEND = 7;
const LABEL_EVERY = 760; // along a rail

/** Sets each edge's `curve`, `tip` and `labels`. The levels inside this one come first. */
export function route(level, levels, places) {
  const router = new Router(level, levels, places);
  for (const edge of level.edges) router.edge(edge);
  level.rails.forEach((rail) => router.rail(rail));
}

export const allEdgesOf = ({ edges, rails }) => [
  ...edges,
  ...rails.flatMap((rail) => [rail, ...rail.taps]),
];

class Router {
  constructor(level, levels, places) {
    Object.assign(this, { level, levels, places });
    const members = level.placed.map((member) => places.get(member));
    const labels = level.edges.filter(({ isBare }) => !isBare).map(({ line }) => line);
    this.rows = Map.groupBy([...members, ...labels], ({ y }) => Math.round(y));
  }

  row({ y }) {
    return this.rows.get(Math.round(y)) ?? [];
  }

  /** Half the height of the row that a point is in. */
  reach(point) {
    return Math.max(0, ...this.row(point).map(({ height }) => height)) / 2;
  }

  /** The x of each point where an edge that comes along `x` meets the member at this end. */
  meeting(edge, end, x) {
    const [member, place] = [edge[end], this.places.get(edge[end])];
    const slack = Math.max(place.width / 2 - CORNER, 0);
    const nearest = Math.min(Math.max(x, place.x - slack), place.x + slack);
    const gates = this.levels.has(member) ? gatesOf(this.levels.get(member), end, edge) : [];
    edge[`${end}Xs`] = gates.length ? gates : [member.role === "border" ? x : nearest];
    return edge[`${end}Xs`];
  }

  /** An arrowhead stands where an edge ends for good. */
  tip({ to }, x, y, right, down) {
    return !this.levels.has(to) && to.role !== "border" && { x, y, right, down };
  }

  edge(edge) {
    const [from, to] = [this.places.get(edge.from), this.places.get(edge.to)];
    const way = Math.sign(to.y - from.y); // up, where folding has made a cycle
    const past = (point) => [
      point.x,
      point.y - way * this.reach(point),
      point.y + way * this.reach(point),
    ];
    const runs = edge.line.points.slice(1, -1).map(past);
    const [leaves, arrives] = [from.y + (way * from.height) / 2, to.y - (way * to.height) / 2];
    const firsts = this.meeting(edge, "from", runs[0][0]).map((x) => [x, leaves, past(from)[2]]);
    const lasts = this.meeting(edge, "to", runs.at(-1)[0]).map((x) => [x, past(to)[1], arrives]);
    edge.curve = [
      curveAlong([firsts[0], ...runs, lasts[0]]),
      ...firsts.slice(1).map((first) => curveAlong([first, runs[0]])),
      ...lasts.slice(1).map((last) => curveAlong([runs.at(-1), last])),
    ].join("");
    edge.tip = this.tip(edge, lasts[0][0], arrives, 0, way);
    edge.labels = edge.isBare ? [] : [edge.line];
  }

  rail(rail) {
    const { hub, tap } = rail.kind;
    const { x } = rail.line;
    const lane = this.level.rails.filter((other) => other.kind === rail.kind).indexOf(rail) % 3;
    const feeder = this.spur(rail, hub, x, lane, false);
    const ys = [feeder, ...rail.taps.map((edge) => this.spur(edge, tap, x, lane, true))];
    const [top, bottom] = [Math.min(...ys), Math.max(...ys)];
    rail.curve += `M${x} ${top}V${bottom}`;
    const count = Math.ceil((bottom - top) / LABEL_EVERY);
    const gap = (bottom - top) / count;
    const at = (_, index) => ({ x, y: top + gap * (index + 0.35), isUpright: true });
    rail.labels = Array.from({ length: count }, at);
  }

  /** Joins a member to the rail at `x`, and gives the y at which it does. */
  spur(edge, end, x, lane, mayUseSide) {
    const place = this.places.get(edge[end]);
    const [toward, down] = [Math.sign(place.x - x), end === "to" ? 1 : -1];
    const isClear = !this.row(place).some((other) => (place.x - other.x) * toward > 0);
    const joined = (y, far) =>
      `M${x} ${y - down * BEND}Q${x} ${y} ${x + toward * BEND} ${y}H${far}`;
    edge.labels = [];
    if (mayUseSide && isClear && !this.levels.has(edge[end]) && edge[end].role !== "border") {
      const [y, wall] = [
        place.y + ((lane - 1) * place.height) / 4,
        place.x - (toward * place.width) / 2,
      ];
      edge.curve = joined(y, wall);
      edge.tip = end === "to" && this.tip(edge, wall, y, toward, 0);
      return y - down * BEND;
    }
    const wall = place.y - (down * place.height) / 2;
    const y = place.y - down * (this.reach(place) + 9 + 3 * lane);
    const dropTo = (gate) =>
      `${joined(y, gate - toward * BEND)}Q${gate} ${y} ${gate} ${y + down * BEND}V${wall}`;
    const gates = this.meeting(edge, end, x);
    if (edge[end].role === "border") edge.curve = `M${x} ${y - down * BEND}V${wall}`;
    else edge.curve = gates.map(dropTo).join("");
    edge.tip = end === "to" && this.tip(edge, gates[0], wall, 0, 1);
    return y - down * BEND;
  }
}

/** Where on a frame's top or bottom the tensors of an edge that ends there go on inside. */
function gatesOf(inner, end, edge) {
  const [other, border] = end === "to" ? ["from", inner.top] : ["to", inner.bottom];
  const shares = ({ tensors }) => [...tensors].some((tensor) => edge.tensors.has(tensor));
  const going = allEdgesOf(inner).filter((own) => own[other] === border && shares(own));
  return going.flatMap((own) => own[`${other}Xs`] ?? []);
}

/** A run is upright: its x, and the y at which it begins and ends. */
function curveAlong(runs) {
  const pieces = runs.map(([x, begin, end], index) => {
    if (!index) return `M${x} ${begin}V${end}`;
    const [lastX, , lastY] = runs[index - 1];
    return `C${lastX} ${begin} ${x} ${lastY} ${x} ${begin}V${end}`;
  });
  return pieces.join("");
}
