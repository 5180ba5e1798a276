// Shows one frame with its own boxes, fitted to the window.

import { blankCanvas } from "../dom.js";
import { isPainted, paintDraft, paintTargets } from "./overlay.js";

// Visitors who ask for the same size share one encoding on the server.
const PICTURE_SIDES = [640, 1280, 1920];

export class Stage {
  /** What is on the screen: `{frame, targets}`. */
  shown = null;
  selectedId = null;
  #newest = null;
  #isHeld = false;
  #draft = null;

  constructor({ stage, canvas }, signal) {
    this.element = stage;
    this.canvas = canvas;
    const observer = new ResizeObserver(() => this.#paint());
    observer.observe(stage);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** The longer side of the pictures that are worth asking for. */
  pictureSide() {
    const side = Math.max(this.canvas.clientWidth, this.canvas.clientHeight) * devicePixelRatio;
    return PICTURE_SIDES.find((each) => each >= side) ?? PICTURE_SIDES.at(-1);
  }

  show(frame, targets) {
    const unused = [this.#newest, this.shown];
    this.#newest = { frame, targets };
    if (!this.#isHeld) {
      this.shown = this.#newest;
      this.element.style.setProperty("--shape", frame.size.join(" / "));
      this.canvas.dataset.frameId = frame.id;
      this.#paint();
    }
    // A decoded picture takes megabytes that the garbage collector does not see.
    for (const picture of unused.map((each) => each?.frame.picture)) {
      if (picture !== frame.picture && picture !== this.shown.frame.picture) picture?.close();
    }
  }

  /** Keeps the picture still until `release`, with the box that is being drawn on it. */
  hold(draft = null) {
    [this.#isHeld, this.#draft] = [true, draft];
    this.#paint();
  }

  release() {
    [this.#isHeld, this.#draft] = [false, null];
    this.show(this.#newest.frame, this.#newest.targets);
  }

  /** Where a pointer is in the frame's own pixels, or the nearest place that is. */
  pointOf({ clientX, clientY }) {
    const bounds = this.canvas.getBoundingClientRect();
    const { area, scale } = this.#view();
    const offsets = [clientX - bounds.left - area[0], clientY - bounds.top - area[1]];
    return offsets.map((offset, axis) =>
      Math.max(0, Math.min(offset / scale, this.shown.frame.size[axis])),
    );
  }

  /** The smallest box around a point, so that one within another can be chosen. */
  targetAt([x, y]) {
    const holds = ([left, top, width, height]) =>
      x >= left && x <= left + width && y >= top && y <= top + height;
    return this.shown.targets
      .filter((target) => isPainted(target, this.selectedId) && holds(target.box))
      .sort((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3])[0];
  }

  #view() {
    const { clientWidth, clientHeight } = this.canvas;
    const [width, height] = this.shown.frame.size;
    const scale = Math.min(clientWidth / width, clientHeight / height);
    const [left, top] = [(clientWidth - width * scale) / 2, (clientHeight - height * scale) / 2];
    const toScreen = ([x, y, across, down]) => [
      left + x * scale,
      top + y * scale,
      across * scale,
      down * scale,
    ];
    return { scale, toScreen, area: toScreen([0, 0, width, height]) };
  }

  #paint() {
    if (!this.shown) return;
    const { context } = blankCanvas(this.canvas);
    const view = this.#view();
    context.drawImage(this.shown.frame.picture, ...view.area);
    paintTargets(context, view, this.shown.targets, this.selectedId);
    if (this.#draft) paintDraft(context, view, this.#draft);
  }
}
