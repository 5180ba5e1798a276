// One session in the overview.

import { fromTemplate, setBadge, setText } from "../dom.js";
import { sessionLink } from "../routes.js";
import { isFlowing, paceOf, STATUSES, showLabels, statusOf } from "../summary.js";

export function createCard(id, thumbnails) {
  const parts = fromTemplate("card");
  parts.link.href = sessionLink(id);
  parts.name.title = id;
  return {
    root: parts.root,
    update(session) {
      const targets = `${session.targetCount} target${session.targetCount === 1 ? "" : "s"}`;
      setText(parts.name, session.title);
      setBadge(parts.status, STATUSES[statusOf(session)]);
      setText(parts.facts, `${paceOf(session)} · ${targets}`);
      showLabels(parts.labels, session);
      parts.thumbnail.classList.toggle("stale", !isFlowing(session) && !session.playback);
      thumbnails.keep(parts.root, parts.thumbnail, session);
    },
    dispose: () => thumbnails.forget(parts.root),
  };
}
