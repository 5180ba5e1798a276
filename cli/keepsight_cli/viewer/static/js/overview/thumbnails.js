// Fetches the pictures of the cards that are on the screen, a few at a time.

import { apiUrl } from "../api.js";

const SIDE_PIXELS = 480;
const REFRESH_MS = 5000;
const MAX_LOADING = 3; // a browser opens six connections to a host, and the list needs one

export class Thumbnails {
  #cards = new Map();
  #loadingCount = 0;

  constructor(signal) {
    this.signal = signal;
    this.observer = new IntersectionObserver((changes) => {
      for (const { target, isIntersecting } of changes) {
        const card = this.#cards.get(target);
        if (card) card.isOnScreen = isIntersecting;
      }
      this.refresh();
    });
    signal.addEventListener("abort", () => this.observer.disconnect());
  }

  /** Shows the session's picture in `place` whenever `element` is on the screen. */
  keep(element, place, session) {
    if (!this.#cards.has(element)) {
      this.#cards.set(element, { place, askedAt: -REFRESH_MS, shownFrameCount: 0 });
      this.observer.observe(element);
    }
    this.#cards.get(element).session = session;
  }

  forget(element) {
    this.observer.unobserve(element);
    this.#cards.delete(element);
  }

  refresh() {
    if (document.hidden || this.signal.aborted) return;
    const due = [...this.#cards.values()].filter(isDue).sort((a, b) => a.askedAt - b.askedAt);
    for (const card of due.slice(0, MAX_LOADING - this.#loadingCount)) this.#load(card);
  }

  async #load(card) {
    const { id, frameCount } = card.session;
    const image = Object.assign(new Image(), { alt: "" });
    this.#loadingCount += 1;
    card.askedAt = performance.now();
    image.src = apiUrl("thumbnail", { session: id, side: SIDE_PIXELS, frames: frameCount });
    try {
      await image.decode();
      card.place.querySelector("img")?.remove();
      card.place.append(image);
      card.shownFrameCount = frameCount;
    } catch {
      // The card keeps the picture that it has, and asks again later.
    }
    this.#loadingCount -= 1;
    this.refresh();
  }
}

/** No worker holds a detached session, so it has no picture to give. */
function isDue({ isOnScreen, session, askedAt, shownFrameCount }) {
  const hasNewPicture = session.connected && session.frameCount !== shownFrameCount;
  return isOnScreen && hasNewPicture && performance.now() - askedAt > REFRESH_MS;
}
