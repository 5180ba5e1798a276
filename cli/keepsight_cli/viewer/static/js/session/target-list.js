// The list of targets. Its rows are radio buttons, so the arrow keys move through them.

import { fromTemplate, KeyedList, setBadge, setText } from "../dom.js";
import { paintChart } from "./chart.js";
import { spellsOf } from "./spells.js";
import { confidenceOf, nameOf, stateOf } from "./states.js";

const ORIGINS = { CALLER: "", DETECTOR: "Detected", PINNED: "Pinned" };

export class TargetList {
  #shownSelection = null;

  constructor(parts, steering, roster, eventList) {
    Object.assign(this, { parts, steering, roster, eventList });
    this.list = new KeyedList(parts.targets, (id) => this.#createRow(id));
  }

  show(targets, canSteer) {
    const { targets: element, targetCount } = this.parts;
    const hadFocus = element.contains(document.activeElement);
    this.list.show(targets.map((target) => ({ ...target, canSteer })));
    setText(targetCount, `${targets.length}`);
    // The focus stays in the list when its row or its button goes.
    if (
      hadFocus &&
      !(element.contains(document.activeElement) && document.activeElement.checkVisibility())
    ) {
      (element.querySelector(":checked") ?? element.querySelector("input"))?.focus();
    }
    this.#revealSelection();
    this.#paintCharts(targets);
  }

  /** Scrolls only the list, since the picture must not move under a finger. */
  #revealSelection() {
    const row = this.list.rows.get(this.steering.selectedId);
    if (row === this.#shownSelection) return;
    this.#shownSelection = row;
    if (!row) return;
    const [inner, outer] = [row.root, this.parts.targets].map((each) =>
      each.getBoundingClientRect(),
    );
    const overhang = Math.min(inner.top - outer.top, Math.max(inner.bottom - outer.bottom, 0));
    this.parts.targets.scrollTop += overhang;
  }

  #paintCharts(targets) {
    const { top, bottom } = this.parts.targets.getBoundingClientRect();
    const { now } = this.roster;
    for (const target of targets) {
      const { chart } = this.list.rows.get(target.id);
      const bounds = chart.getBoundingClientRect();
      if (bounds.bottom > top && bounds.top < bottom) {
        paintChart(chart, target.samples, spellsOf(target.id, this.eventList.events, now), now);
      }
    }
  }

  #createRow(id) {
    const { steering } = this;
    const parts = fromTemplate("target");
    parts.choice.title = id;
    parts.choice.addEventListener("change", () => steering.select(id));
    parts.redraw.addEventListener("click", () => steering.toggleRedrawing());
    parts.pin.addEventListener("click", () => steering.pin(id));
    parts.remove.addEventListener("click", () => steering.remove(id));
    const update = (target) => {
      for (const button of [parts.redraw, parts.pin, parts.remove]) {
        button.disabled = !target.canSteer;
      }
      parts.root.style.setProperty("--box-colour", target.colour);
      parts.choice.checked = id === steering.selectedId;
      parts.redraw.ariaPressed = `${steering.isRedrawing}`;
      parts.pin.hidden = target.origin !== "DETECTOR";
      setText(parts.name, nameOf(target));
      setBadge(parts.state, stateOf(target));
      setText(parts.confidence, confidenceOf(target));
      setText(parts.origin, ORIGINS[target.origin]);
    };
    return { root: parts.root, chart: parts.chart, update };
  }
}
