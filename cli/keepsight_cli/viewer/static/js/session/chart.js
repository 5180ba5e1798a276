// A target's last minute: its confidence as a line, over hatching wherever it was not seen. Where the
// page has no samples of its confidence, a plain band says that it was seen.

import { blankCanvas } from "../dom.js";
import { HISTORY_SECONDS } from "./roster.js";

const MARGIN = 3;
const HATCH_SPACING = 5;
const HATCH_COLOUR = "rgb(133 147 162 / 70%)";

export function paintChart(canvas, samples, spells, now) {
  const colour = getComputedStyle(canvas).color;
  const { context, width, height } = blankCanvas(canvas);
  const across = (seconds) => width * (1 - (now - seconds) / HISTORY_SECONDS);
  const [line, seen, unseen] = [new Path2D(), new Path2D(), new Path2D()];
  let lastEnd = null;
  for (const { start, end, confidence, occluded } of samples) {
    const [left, right] = [across(start), across(end)];
    const top = MARGIN + (1 - confidence) * (height - 2 * MARGIN);
    if (start !== lastEnd) line.moveTo(left, top);
    line.lineTo(right, top);
    if (occluded) unseen.rect(left, 0, right - left, height);
    else seen.rect(left, top, right - left, height - top);
    lastEnd = end;
  }
  for (const { start, end, occluded } of outsideSamples(spells, samples)) {
    (occluded ? unseen : seen).rect(across(start), 0, across(end) - across(start), height);
  }
  context.save();
  context.clip(unseen);
  for (let x = -height; x < width; x += HATCH_SPACING) {
    context.moveTo(x, height);
    context.lineTo(x + height, 0);
  }
  context.strokeStyle = HATCH_COLOUR;
  context.stroke();
  context.restore();
  Object.assign(context, { strokeStyle: colour, lineWidth: 1.5, lineJoin: "round" });
  context.stroke(line);
  Object.assign(context, { fillStyle: colour, globalAlpha: 0.2 });
  context.fill(seen);
}

function* outsideSamples(spells, samples) {
  let from = -Infinity;
  for (const sample of [...samples, { start: Infinity }]) {
    for (const spell of sample.start > from ? spells : []) {
      const [start, end] = [Math.max(spell.start, from), Math.min(spell.end, sample.start)];
      if (start < end) yield { ...spell, start, end };
    }
    from = sample.end;
  }
}
