// A mask goes to every layer, and every layer gives a cache. Dozens of such edges would swamp the
// layout, so they share a rail beside it: on the left for what comes in, on the right for what
// goes out. `hub` is the end that they share, and `tap` the other.
import { spelled } from "./model.js";

const FEWEST_TAPS = 4; // in different rows
const INWARD = { hub: "from", tap: "to", side: -1 };
const OUTWARD = { hub: "to", tap: "from", side: 1 };

/** The rails, and the edges that are left to the layout: of each rail's, those nearest its hub. */
export function withRails(members, stretches) {
  const depths = depthsOf(members, stretches);
  const rails = [];
  const divert = (edges, kind) =>
    alikeAt(edges, kind.hub).flatMap((bundle) => {
      const tiers = [...Map.groupBy(bundle, (edge) => depths.get(edge[kind.tap]))];
      if (tiers.length < FEWEST_TAPS) return bundle;
      const [nearest, ...others] = tiers
        .sort(([a], [b]) => (b - a) * kind.side)
        .map(([, tier]) => tier);
      rails.push(railFor(others.flat(), kind));
      return nearest;
    });
  return { edges: divert(divert(stretches, INWARD), OUTWARD), rails };
}

function railFor(taps, kind) {
  const all = (key) => new Set(taps.flatMap((edge) => [...edge[key]]));
  for (const tap of taps) tap.isBare = true;
  const hub = { [kind.hub]: taps[0][kind.hub] };
  return { ...hub, kind, taps, tensors: all("tensors"), readers: all("readers") };
}

function depthsOf(members, edges) {
  const order = new Map(members.map((member, index) => [member, index]));
  const depths = new Map(members.map((member) => [member, 0]));
  for (const { from, to } of edges.toSorted((a, b) => order.get(a.to) - order.get(b.to))) {
    depths.set(to, Math.max(depths.get(to), depths.get(from) + 1));
  }
  return depths;
}

/** The edges that share their types, and a box at this end. */
function alikeAt(edges, end) {
  const typesOf = (edge) => [...new Set([...edge.tensors].map(({ type }) => spelled(type)))];
  const byBox = Map.groupBy(edges, (edge) => edge[end]);
  const byTypes = (own) => Map.groupBy(own, (edge) => typesOf(edge).sort().join()).values();
  return [...byBox.values()].flatMap((own) => [...byTypes(own)]);
}

/** Sets a rail's `line` clear of all that it passes, with `width` for the label along it. */
export function placeRail(rail, width, places, obstacles) {
  const { hub, tap, side } = rail.kind;
  const tapped = rail.taps.map((edge) => places.get(edge[tap]));
  const heights = [places.get(rail[hub]).y, ...tapped.map(({ y }) => y)];
  const [top, bottom] = [Math.min(...heights), Math.max(...heights)];
  const passed = obstacles.filter(({ y, height = 0, isRail }) => {
    const reach = isRail ? height / 2 : 0;
    return y + reach >= top && y - reach <= bottom;
  });
  const edge = Math.max(...passed.map(({ x, width = 0 }) => side * x + width / 2));
  const x = side * (edge + width / 2 + 8);
  rail.line = { x, y: (top + bottom) / 2, width, height: bottom - top, points: [], isRail: true };
}
