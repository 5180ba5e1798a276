// What the visitor does to targets: select, add, redraw, pin and remove.

import { Problem, post } from "../api.js";
import { showNotice } from "../notices.js";
import { overlaps } from "./overlay.js";

const MIN_BOX_SIDE = 2; // in the frame's pixels
const REFUSAL_MS = 10_000;

export class Steering {
  selectedId = null;
  isRedrawing = false;
  #usedNames = new Set();
  #refusalTimer = 0;

  constructor({ parts, sessionId, readOnly, roster, onChange }) {
    Object.assign(this, { parts, sessionId, readOnly, roster, onChange });
    this.noteNames([]);
  }

  /** Suggests a name that no target has had, so that two objects never share one in the results. */
  noteNames(ids) {
    for (const id of ids) if (id.startsWith("target-")) this.#usedNames.add(id);
    let number = 1;
    while (this.#usedNames.has(`target-${number}`)) number += 1;
    this.parts.nextName.placeholder = `target-${number}`;
  }

  select(id) {
    [this.selectedId, this.isRedrawing] = [id, false];
    this.onChange();
  }

  toggleRedrawing() {
    this.isRedrawing = !this.isRedrawing;
    this.onChange();
  }

  /** Starts a target on the frame that was shown, or moves the one that is being redrawn. */
  async draw(box, { frame, targets }) {
    if (Math.min(box[2], box[3]) < MIN_BOX_SIDE) {
      this.refuse(new Problem({ reason: "BOX_TOO_SMALL" }));
      return;
    }
    const { nextName } = this.parts;
    const id = this.isRedrawing ? this.selectedId : nextName.value.trim() || nextName.placeholder;
    const old = targets.find((target) => target.id === id);
    // A target that is seen somewhere else has learned the wrong object.
    const forget = Boolean(old && !old.occluded && !overlaps(old.box, box));
    const action = this.isRedrawing ? "correct" : "add";
    const isDone = await this.#send(action, id, { box, frameId: frame.id, forget });
    if (!isDone) return;
    if (action === "add") nextName.value = "";
    if (this.roster.isNewest(frame)) {
      this.roster.edit(id, { box, state: "PENDING", occluded: false, trail: [] });
    }
    this.noteNames([id]);
    this.select(id);
  }

  async pin(id) {
    if (await this.#send("pin", id)) this.roster.edit(id, { origin: "PINNED" });
    this.onChange();
  }

  async remove(id) {
    if (!(await this.#send("remove", id))) return;
    this.roster.edit(id, null);
    this.select(null);
  }

  refuse(problem) {
    showNotice(this.parts.refusal, problem);
    clearTimeout(this.#refusalTimer);
    this.#refusalTimer = setTimeout(() => showNotice(this.parts.refusal, null), REFUSAL_MS);
  }

  async #send(action, target, more = {}) {
    this.refuse(null);
    try {
      if (this.readOnly) throw new Problem({ reason: "READ_ONLY" });
      await post("command", { session: this.sessionId, action, target, ...more });
      return true;
    } catch (problem) {
      this.refuse(problem);
      return false;
    }
  }
}
