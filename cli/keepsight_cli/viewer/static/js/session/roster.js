// Knows the session's targets: where each is now, and what it did in the last minute.

export const HISTORY_SECONDS = 60;
const SAMPLE_SECONDS = 0.25;
const TRAIL_SECONDS = 2;
const MAX_STRIDE = 2; // from one picture to the next, in lengths of the box

// Steps of the golden ratio keep each hue far from those just before it.
const FIRST_HUE = 160;
const HUE_STEP = 222.5;

export class Roster {
  /** In seconds. It stands still while the video is paused. */
  now = 0;
  #records = new Map();
  #colourCount = 0;
  #frame = null;
  #arrival = null;
  #hasGap = false;
  #saved = null;
  #edits = new Map();

  observe(frame) {
    const arrival = performance.now() / 1000;
    const before = this.now;
    this.now += this.#arrival === null ? 0 : arrival - this.#arrival;
    const isResized = `${frame.size}` !== `${this.#frame?.size}`;
    const isRepeat = frame.id === this.#frame?.id;
    [this.#frame, this.#arrival] = [frame, arrival];
    if (isRepeat) return;
    this.#saved = null;
    this.#edits.clear();
    for (const target of frame.targets) {
      const record = this.#recordOf(target.id);
      const isFollowedOn = !this.#hasGap && record.lastAt === before;
      this.#sample(record, target, isFollowedOn ? before : this.now);
      const trail = isFollowedOn && !isResized ? record.trail : [];
      record.trail = this.#extended(trail, target);
    }
    this.#hasGap = false;
    for (const [id, record] of this.#records) {
      if (this.now - record.lastAt > HISTORY_SECONDS) this.#records.delete(id);
    }
  }

  /** What the clock showed that many seconds ago. */
  secondsAgo(age) {
    const sinceFrame = this.#arrival === null ? 0 : performance.now() / 1000 - this.#arrival;
    return this.now + sinceFrame - age;
  }

  /** Leaves the time until the next frame out of the history, as when the video is paused. */
  stopClock() {
    this.#arrival = null;
  }

  /** Takes no sample of the time until the next frame, as nobody was watching. */
  markGap() {
    this.#hasGap = true;
  }

  /** With no frames coming, the server's saved list shows who was added or removed since. */
  reconcile(savedTargets) {
    this.#saved = savedTargets;
  }

  /** Shows the effect of a command until the next frame does. Null is a removal. */
  edit(id, changes) {
    this.#edits.set(id, changes && { ...this.#edits.get(id), ...changes });
  }

  isNewest(frame) {
    return frame.id === this.#frame?.id;
  }

  /** The targets of the newest frame, each with its colour, trail and samples. */
  targets() {
    const framed = new Map(this.#frame?.targets.map((target) => [target.id, target]));
    const waiting = this.#frame ? { state: "PENDING", occluded: false } : {};
    const asSaved = (saved) => ({
      ...saved,
      ...(framed.get(saved.id) ?? waiting),
      origin: saved.origin,
    });
    const targets = this.#saved
      ? new Map(this.#saved.map((each) => [each.id, asSaved(each)]))
      : framed;
    for (const [id, changes] of this.#edits) {
      if (changes?.box || (changes && targets.has(id))) {
        targets.set(id, { id, origin: "CALLER", label: "", ...targets.get(id), ...changes });
      } else targets.delete(id);
    }
    return [...targets.values()]
      .map((target) => ({ ...this.#recordOf(target.id), ...target }))
      .sort((a, b) => a.order - b.order);
  }

  #recordOf(id) {
    if (!this.#records.has(id)) {
      const order = this.#colourCount++;
      const colour = `hsl(${(FIRST_HUE + order * HUE_STEP) % 360} 90% 74%)`;
      this.#records.set(id, { order, colour, samples: [], trail: [], lastAt: this.now });
    }
    return this.#records.get(id);
  }

  #sample(record, { confidence, occluded }, start) {
    const { samples } = record;
    const last = samples.at(-1);
    const isSameSpell = last?.end === start && last.occluded === occluded;
    if (isSameSpell && this.now - last.start < SAMPLE_SECONDS) {
      Object.assign(last, { end: this.now, confidence: Math.min(confidence, last.confidence) });
    } else samples.push({ start, end: this.now, confidence, occluded });
    while (samples[0].end < this.now - HISTORY_SECONDS) samples.shift();
    record.lastAt = this.now;
  }

  /** Returns a new array, since a picture that is held still keeps the trail that it had. */
  #extended(trail, { box: [x, y, width, height], occluded }) {
    const point = { x: x + width / 2, y: y + height / 2, at: this.now, occluded };
    const last = trail.at(-1) ?? point;
    // A target that was found again or redrawn has not travelled along that line.
    const distance = Math.hypot(point.x - last.x, point.y - last.y);
    const isFoundAgain = last.occluded && !occluded;
    if (isFoundAgain || distance > MAX_STRIDE * Math.max(width, height)) return [point];
    return [...trail.filter(({ at }) => this.now - at < TRAIL_SECONDS), point];
  }
}
