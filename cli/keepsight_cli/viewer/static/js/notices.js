// Says what has happened, and what to do about it.

import { fromTemplate, setIcon, setText } from "./dom.js";

const danger = (title, advice) => ({ title, advice, icon: "unplugged", tone: "danger" });
const warning = (title, advice) => ({ title, advice, icon: "warning", tone: "warning" });
const plain = (title, advice, icon = "info") => ({ title, advice, icon, tone: "plain" });

const NOTICES = {
  VIEWER_UNREACHABLE: danger(
    "The connection to the viewer is lost.",
    "Check your network, and that the keepsight command still runs. This page keeps trying.",
  ),
  SERVER_UNREACHABLE: danger(
    "The Keepsight server does not answer.",
    "Check that it is running. This page keeps trying.",
  ),
  FINISHED: plain("The run has finished.", "See the terminal for its summary.", "done"),
  SESSION_NOT_FOUND: plain(
    "This session has ended, or has not begun.",
    "If a camera opens one of this name, it appears here.",
  ),
  SESSION_DETACHED: warning(
    "Nothing is sending this camera's frames.",
    "Start its sender again before the session expires, and the picture returns.",
  ),
  STALLED: warning(
    "The camera has stalled.",
    "Check its power and its network. The picture returns with its next frame.",
  ),
  NO_PICTURE: plain("There is no picture yet.", "It appears with the first good frame.", "waiting"),
  BAD_FRAMES: warning("The camera's frames cannot be read.", "Check what its sender sends."),
  READ_ONLY: plain(
    "This token is read-only.",
    "To change targets, use a token with full rights.",
    "lock",
  ),
  UNAUTHENTICATED: warning("The server does not know that token.", "Check it, and try again."),
  BOX_TOO_SMALL: warning("That box is too small.", "Drag from one corner to the opposite one."),
  FRAME_NOT_AVAILABLE: warning(
    "The server no longer has the frame that you drew on.",
    "Draw the box again, and let go sooner.",
  ),
  DUPLICATE_TARGET: warning("A target has that name already.", "Choose another, and draw again."),
  UNKNOWN_TARGET: warning("That target has ended.", "Draw a new box to follow it again."),
  TOO_MANY_TARGETS: warning("The session has as many targets as it may.", "Remove one first."),
};
const OTHER = warning("The server refused that.", "");
const NEEDS_DETAIL = new Set(["SERVER_UNREACHABLE", "BAD_FRAMES"]);

/** Shows `{reason, message}` in `place`, or with null, nothing. */
export function showNotice(place, problem) {
  if (!problem) {
    place.replaceChildren();
    return;
  }
  const { title, advice, icon, tone } = NOTICES[problem.reason] ?? OTHER;
  if (place.firstChild?.dataset.reason !== problem.reason) {
    const notice = fromTemplate("notice");
    Object.assign(notice.root.dataset, { tone, reason: problem.reason });
    setIcon(notice.root, icon);
    setText(notice.title, title);
    setText(notice.advice, advice);
    place.replaceChildren(notice.root);
  }
  const hasDetail = NEEDS_DETAIL.has(problem.reason) || !(problem.reason in NOTICES);
  setText(place.querySelector("small"), hasDetail ? problem.message : "");
}
