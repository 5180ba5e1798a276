// Builds and updates elements. Text only ever goes in as text, never as markup.

const SVG = "http://www.w3.org/2000/svg";

/** The elements under `root` by their data-part, and `root` itself. Their icons are put in. */
export function partsOf(root) {
  const parts = { root };
  for (const element of [root, ...root.querySelectorAll("[data-part], [data-icon]")]) {
    if (element.dataset.part) parts[element.dataset.part] = element;
    if (element.dataset.icon) setIcon(element, element.dataset.icon);
  }
  return parts;
}

export function fromTemplate(id) {
  return partsOf(document.importNode(document.getElementById(id).content.firstElementChild, true));
}

export function setIcon(element, name) {
  if (!element.querySelector(":scope > .icon")) {
    const icon = document.createElementNS(SVG, "svg");
    icon.classList.add("icon");
    icon.ariaHidden = "true";
    icon.append(document.createElementNS(SVG, "use"));
    element.prepend(icon);
  }
  element.firstChild.firstChild.setAttribute("href", `#icon-${name}`);
}

/** Leaves unchanged text alone, so that it stays selected and is not read out again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Shows a state by a word, a shape and a colour together. */
export function setBadge(element, { text, icon, tone = "plain" }) {
  if (element.textContent === text && element.firstElementChild) return;
  element.textContent = text;
  element.dataset.tone = tone;
  setIcon(element, icon);
}

/** A list whose rows are kept from one update to the next, and so keep the focus. */
export class KeyedList {
  rows = new Map();

  /** `createRow(id)` gives an object with `root`, `update(item)` and perhaps `dispose()`. */
  constructor(element, createRow) {
    this.element = element;
    this.createRow = createRow;
  }

  show(items) {
    const ids = new Set(items.map((item) => item.id));
    for (const [id, row] of this.rows) {
      if (ids.has(id)) continue;
      row.root.remove();
      row.dispose?.();
      this.rows.delete(id);
    }
    let next = this.element.firstElementChild;
    for (const item of items) {
      if (!this.rows.has(item.id)) this.rows.set(item.id, this.createRow(item.id));
      const row = this.rows.get(item.id);
      if (row.root === next) next = next.nextElementSibling;
      else this.element.insertBefore(row.root, next);
      row.update(item);
    }
  }
}

/** Whether a key press is a plain one, and not text for a field. */
export function isShortcut(event) {
  const isTyping = event.target.matches("input:not([type=radio])");
  return !(isTyping || event.ctrlKey || event.metaKey || event.altKey);
}

/** Gives a canvas one pixel for each of the screen's, and returns it blank, in CSS pixels. */
export function blankCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [columns, rows] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== rows) {
    Object.assign(canvas, { width: columns, height: rows });
  }
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}
