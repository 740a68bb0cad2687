// Pan and zoom.
import { byId } from "./dom.js";

const MARGIN = 56;
const READABLE = 0.85; // the least scale that the page opens at
const LEGIBLE = 0.65; // and the least for showing a path whole
const DRAG_BEGINS = 4; // pixels

const canvas = byId("graph");
const eye = { x: 0, y: 0, scale: 1 };

function moveEye(x, y, scale = eye.scale) {
  Object.assign(eye, { x, y, scale });
  byId("scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

export function pan(right, down) {
  moveEye(eye.x + right, eye.y + down);
}

export function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(Math.max(eye.scale * factor, 0.01), 4);
  const grown = scale / eye.scale;
  moveEye(x - (x - eye.x) * grown, y - (y - eye.y) * grown, scale);
}

/** Keeps a point of the picture where it is on the screen, after a new layout has moved it. */
export function follow(before, after) {
  pan((before.x - after.x) * eye.scale, (before.y - after.y) * eye.scale);
}

/** Shows all of the picture or, where that would be too small to read, its top near `first`. */
export function frameAll(first) {
  const all = byId("scene").getBBox();
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const across = (width - MARGIN) / all.width;
  const fitting = Math.min(across, (height - 2 * MARGIN) / all.height, 1.1);
  const least = across >= LEGIBLE ? Math.min(across, READABLE) : READABLE;
  const scale = Math.max(fitting, first ? least : 0.01);
  const slack = Math.max(all.width - (width - MARGIN) / scale, 0) / 2; // no void at either side
  const middle = all.x + all.width / 2;
  const x = Math.min(Math.max(first?.x ?? middle, middle - slack), middle + slack);
  const top = Math.max((height - all.height * scale) / 2, MARGIN);
  moveEye(width / 2 - x * scale, top - all.y * scale, scale);
}

/** Centres an area, if it can be shown whole at a scale that is nearly readable. */
export function frameIfLegible({ x, y, width, height }) {
  const [across, down] = [canvas.clientWidth, canvas.clientHeight];
  const scale = Math.min((across - MARGIN / 2) / width, (down - 2 * MARGIN) / height, 1);
  if (scale >= LEGIBLE) moveEye(across / 2 - x * scale, down / 2 - y * scale, scale);
  return scale >= LEGIBLE;
}

/** Moves as little as brings a place into view, or its top where it is too large. */
export function bringIntoView({ x, y, width, height }) {
  if (eye.scale < READABLE / 2) zoom(READABLE / eye.scale, ...onScreen(x, y));
  const [left, top] = onScreen(x - width / 2, y - height / 2);
  const shift = (start, length, room) => {
    const margin = Math.min(2 * MARGIN, room / 4, Math.max((room - length) / 2, MARGIN));
    return Math.max(Math.min(0, room - margin - start - length), margin - start);
  };
  const [across, down] = [width * eye.scale, height * eye.scale];
  const isWide = across > canvas.clientWidth;
  pan(isWide ? 0 : shift(left, across, canvas.clientWidth), shift(top, down, canvas.clientHeight));
}

/** Centres a place unless it is nearly in view, so that what is around it shows too. */
export function jumpTo(place) {
  const before = { ...eye };
  bringIntoView(place);
  const [x, y] = onScreen(place.x, place.y);
  const fits = place.height * eye.scale < canvas.clientHeight - 2 * MARGIN;
  const isFar = Math.hypot(eye.x - before.x, eye.y - before.y) > 2 * MARGIN;
  if (fits && isFar) pan(canvas.clientWidth / 2 - x, canvas.clientHeight / 2 - y);
}

const onScreen = (x, y) => [eye.x + x * eye.scale, eye.y + y * eye.scale];

function zoomAt(factor, x, y) {
  const { left, top } = canvas.getBoundingClientRect();
  zoom(factor, x - left, y - top);
}

function onWheel(event) {
  event.preventDefault();
  const unit = event.deltaMode ? 16 : 1;
  const turn = Math.max(Math.min(event.deltaY * unit, 30), -30);
  if (event.ctrlKey || event.metaKey) zoomAt(Math.exp(-turn / 120), event.clientX, event.clientY);
  else pan(-event.deltaX * unit, -event.deltaY * unit);
}

const pointers = new Map();

function onDrag(event) {
  const last = pointers.get(event.pointerId);
  if (!last || !event.buttons) return;
  const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  if (!canvas.hasPointerCapture(event.pointerId) && distance(event, last) < DRAG_BEGINS) return;
  canvas.setPointerCapture(event.pointerId); // which also keeps the drag from being a click
  const other = [...pointers.values()].find((pointer) => pointer !== last);
  if (other)
    zoomAt(distance(event, other) / (distance(last, other) || 1), other.clientX, other.clientY);
  else pan(event.clientX - last.clientX, event.clientY - last.clientY);
  pointers.set(event.pointerId, event);
}

canvas.addEventListener("wheel", onWheel, { passive: false });
canvas.addEventListener("pointerdown", (event) => pointers.set(event.pointerId, event));
canvas.addEventListener("pointermove", onDrag);
for (const end of ["pointerup", "pointercancel"]) {
  addEventListener(end, (event) => pointers.delete(event.pointerId));
}
