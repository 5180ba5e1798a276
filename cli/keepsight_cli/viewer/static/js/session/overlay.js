// Paints boxes, labels and trails over the picture, in CSS pixels.

import { confidenceOf, nameOf, stateOf } from "./states.js";

const FONT = "600 12px Inter, system-ui, sans-serif";
const INK = "#0b0f14";
const HALO = "rgb(0 0 0 / 45%)";
const SHADE = "rgb(0 0 0 / 40%)";
const DASHES = [7, 5];
const LABEL_HEIGHT = 19;
const LABEL_GAP = 4;
const LABEL_PADDING = 6;
const MAX_NAME_LENGTH = 24;

/** The last known boxes of everyone whom a detector has lost would fill the picture. */
export function isPainted(target, selectedId) {
  const isLocated = !target.occluded || target.state === "OCCLUDED";
  return isLocated || target.origin !== "DETECTOR" || target.id === selectedId;
}

export function paintTargets(context, view, targets, selectedId) {
  const painted = targets.filter((target) => isPainted(target, selectedId));
  context.lineJoin = "round";
  for (const target of painted) paintTrail(context, view, target);
  for (const target of painted) {
    paintBox(context, view.toScreen(target.box), target, target.id === selectedId);
  }
  // Labels lie over every box. The selected and the seen choose their places first.
  const rank = (target) => (target.id === selectedId ? 0 : 1 + target.occluded);
  const taken = [];
  for (const target of painted.sort((a, b) => rank(a) - rank(b))) {
    paintLabel(context, view, target, taken);
  }
}

/** The box under the pointer, with the rest of the picture shaded. */
export function paintDraft(context, view, box) {
  const outline = view.toScreen(box);
  context.beginPath();
  context.rect(...view.area);
  context.rect(...outline);
  context.fillStyle = SHADE;
  context.fill("evenodd");
  paintBox(context, outline, { colour: "#fff", occluded: false }, false);
}

export function overlaps([x, y, width, height], [left, top, across, down]) {
  return x < left + across && left < x + width && y < top + down && top < y + height;
}

function paintTrail(context, view, { trail, colour }) {
  context.beginPath();
  for (const { x, y } of trail) context.lineTo(...view.toScreen([x, y, 0, 0]).slice(0, 2));
  context.save();
  Object.assign(context, { strokeStyle: colour, lineWidth: 2, lineCap: "round", globalAlpha: 0.7 });
  context.stroke();
  context.restore();
}

/** A selected box is thicker, and has a white rim. */
function paintBox(context, outline, { colour, occluded }, isSelected) {
  const strokes = isSelected
    ? [
        { strokeStyle: "#fff", lineWidth: 6 },
        { strokeStyle: colour, lineWidth: 3 },
      ]
    : [
        { strokeStyle: HALO, lineWidth: 4 },
        { strokeStyle: colour, lineWidth: 2 },
      ];
  context.save();
  context.setLineDash(occluded ? DASHES : []);
  for (const stroke of strokes) Object.assign(context, stroke).strokeRect(...outline);
  context.restore();
}

/** Takes the first free place around the box. In a dense crowd there is none. */
function paintLabel(context, view, target, taken) {
  const letters = [...nameOf(target)];
  const name = letters.slice(0, MAX_NAME_LENGTH).join("") + (letters[MAX_NAME_LENGTH] ? "…" : "");
  const state = target.occluded ? stateOf(target).text.toLowerCase() : "";
  const text = [name, confidenceOf(target), state].filter(Boolean).join("  ");
  context.font = FONT;
  const width = context.measureText(text).width + 2 * LABEL_PADDING;
  const [x, y, boxWidth, height] = view.toScreen(target.box);
  const [left, top, across, down] = view.area;
  const within = (value, low, high) => Math.max(low, Math.min(value, high));
  const rows = [y - LABEL_HEIGHT - LABEL_GAP, y + height + LABEL_GAP, y];
  const place = rows
    .flatMap((row) => [x, x + boxWidth - width].map((column) => [column, row]))
    .map(([column, row]) => [
      within(column, left, left + across - width),
      within(row, top, top + down - LABEL_HEIGHT),
      width,
      LABEL_HEIGHT,
    ])
    .find((place) => !taken.some((other) => overlaps(place, other)));
  if (!place) return;
  taken.push(place);
  context.beginPath();
  context.roundRect(...place, 4);
  context.fillStyle = target.colour;
  context.fill();
  Object.assign(context, { fillStyle: INK, textBaseline: "middle" });
  context.fillText(text, place[0] + LABEL_PADDING, place[1] + LABEL_HEIGHT / 2 + 0.5);
}
