// The words around the picture: the session's status, any trouble, and what to do next.

import { setBadge, setText } from "../dom.js";
import { showNotice } from "../notices.js";
import { isFlowing, paceOf, STATUSES, showLabels, statusOf } from "../summary.js";
import { nameOf } from "./states.js";

const ENDINGS = ["FINISHED", "SESSION_NOT_FOUND"];

export function showHeading(parts, { session, frame, problem }) {
  parts.status.hidden = !(session || problem);
  if (problem) {
    setBadge(parts.status, ENDINGS.includes(problem.reason) ? STATUSES.ended : STATUSES.offline);
  } else if (session) setBadge(parts.status, STATUSES[statusOf(session)]);
  if (!session) return;
  setText(parts.name, session.title);
  document.title = `${session.title} · Keepsight`;
  const hasPace = !problem && !session.playback?.paused;
  const facts = [hasPace && paceOf(session), frame?.size.join(" × "), session.tracker];
  setText(parts.facts, facts.filter(Boolean).join(" · "));
  showLabels(parts.labels, session);
}

export function showTrouble(parts, state) {
  const trouble = state.problem ?? (state.session && troubleOf(state));
  showNotice(parts.notice, trouble);
  const isStale = Boolean(trouble) && !["FINISHED", "NO_PICTURE"].includes(trouble.reason);
  parts.root.classList.toggle("stale", isStale);
  setText(
    parts.span,
    isStale ? "as they were on the last frame" : "last minute; confidence while watched",
  );
}

function troubleOf({ session, frame, isOverdue }) {
  if (!session.connected) return { reason: "SESSION_DETACHED" };
  if (statusOf(session) === "stalled") return { reason: "STALLED" };
  if (session.frameError && isFlowing(session)) {
    return { reason: "BAD_FRAMES", message: session.frameError };
  }
  return frame || !isOverdue ? null : { reason: "NO_PICTURE" };
}

export function showHint(parts, { session, frame, problem }, steering, targets) {
  const canDraw = Boolean(frame) && !problem && !steering.readOnly;
  const redrawn = steering.isRedrawing && targets.find(({ id }) => id === steering.selectedId);
  let hint = { text: "Drag a box around anything to follow it.", icon: "box" };
  if (steering.readOnly) {
    hint = { text: "This token is read-only. To draw, use one with full rights.", icon: "lock" };
  } else if (!canDraw) {
    hint = { text: "Drawing needs a picture from a running session.", icon: "info" };
  } else if (redrawn) {
    hint.text = `Drag a new box around ${nameOf(redrawn)}, or press Redraw again to cancel.`;
  } else if (session?.playback?.paused && targets.length) {
    hint = { text: "Press Play, or drag another box.", icon: "play" };
  }
  setBadge(parts.hint, hint);
  parts.naming.hidden = !canDraw;
  parts.stage.classList.toggle("drawable", canDraw);
}
