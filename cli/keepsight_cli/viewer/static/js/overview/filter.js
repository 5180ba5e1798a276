// Narrows the overview by words and by status.

import { isShortcut, setText } from "../dom.js";
import { isFlowing, labelsOf, statusOf } from "../summary.js";

const HAS_STATUS = {
  all: () => true,
  live: isFlowing,
  stalled: (session) => statusOf(session) === "stalled",
  detached: (session) => !session.connected,
};

// It outlives the page, so that going back from a session finds the same list.
const chosen = { text: "", status: "all" };

export class Filter {
  constructor({ search, statuses, clear }, signal, onChange) {
    this.choices = [...statuses.elements];
    const choose = (changes) => {
      Object.assign(chosen, changes);
      if (search.value !== chosen.text) search.value = chosen.text;
      for (const choice of this.choices) choice.checked = choice.value === chosen.status;
    };
    const change = (changes) => {
      choose(changes);
      onChange();
    };
    const focusSearch = (event) => {
      if (event.key !== "/" || !isShortcut(event)) return;
      event.preventDefault();
      search.focus();
    };
    choose({});
    search.addEventListener("input", () => change({ text: search.value }));
    statuses.addEventListener("change", (event) => change({ status: event.target.value }));
    clear.addEventListener("click", () => {
      change({ text: "", status: "all" });
      search.focus();
    });
    addEventListener("keydown", focusSearch, { signal });
  }

  /** The sessions that match. Each status also shows how many it would leave. */
  apply(sessions) {
    const words = chosen.text.toLowerCase().split(/\s+/);
    const named = sessions.filter((session) => {
      const text = [session.title, ...labelsOf(session)].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    for (const choice of this.choices) {
      setText(choice.nextElementSibling, `${named.filter(HAS_STATUS[choice.value]).length}`);
    }
    return named.filter(HAS_STATUS[chosen.status]);
  }
}
