// The overview: a card for every session.

import { get } from "../api.js";
import { KeyedList, setText } from "../dom.js";
import { showNotice } from "../notices.js";
import { repeatWhileVisible } from "../polling.js";
import { createCard } from "./card.js";
import { Filter } from "./filter.js";
import { Thumbnails } from "./thumbnails.js";

const REFRESH_MS = 2000;

// Going back from a session finds the list where it was left.
let scrolledTo = 0;

export function showOverview({ parts, signal, askToSignIn }, caller) {
  const thumbnails = new Thumbnails(signal);
  const cards = new KeyedList(parts.cards, (id) => createCard(id, thumbnails));
  const filter = new Filter(parts, signal, applyFilter);
  let sessions = [];
  let isFirstList = true;
  setText(parts.server, caller.server);
  setText(parts.demoServer, caller.server);

  function applyFilter() {
    const matching = new Set(filter.apply(sessions).map(({ id }) => id));
    for (const [id, card] of cards.rows) card.root.hidden = !matching.has(id);
    parts.noMatch.hidden = matching.size > 0 || sessions.length === 0;
  }

  function showProblem(problem) {
    showNotice(parts.notice, problem);
    parts.cards.classList.toggle("stale", Boolean(problem));
    parts.empty.hidden = Boolean(problem) || sessions.length > 0;
  }

  async function refresh(visit) {
    sessions = await get("sessions", visit);
    showProblem(null);
    cards.show(sessions);
    applyFilter();
    if (isFirstList) scrollTo(0, scrolledTo);
    isFirstList = false;
    thumbnails.refresh();
  }

  parts.cards.addEventListener("click", () => {
    scrolledTo = scrollY;
  });
  repeatWhileVisible(signal, REFRESH_MS, refresh, (problem) => {
    if (problem.reason === "UNAUTHENTICATED") askToSignIn();
    else showProblem(problem);
  });
}
