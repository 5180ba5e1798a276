// The words and shapes for a target's state.

const STATES = {
  TRACKING: { text: "Seen", icon: "seen", tone: "good" },
  PARTIALLY_OCCLUDED: { text: "Partly hidden", icon: "seen", tone: "good" },
  OCCLUDED: { text: "Hidden", icon: "hidden", tone: "warning" },
  OUT_OF_VIEW: { text: "Out of view", icon: "left", tone: "warning" },
  LOST: { text: "Lost", icon: "search", tone: "danger" },
  DORMANT: { text: "Needs a new box", icon: "box", tone: "danger" },
  ENDED: { text: "Ended", icon: "ended" },
  PENDING: { text: "Ready", icon: "waiting" },
  CATCHING_UP: { text: "Catching up", icon: "waiting" },
};

export function stateOf(target) {
  return STATES[target.state];
}

export function confidenceOf(target) {
  return target.state === "PENDING" ? "" : `${Math.round(100 * target.confidence)}%`;
}

/** A detector's targets come in crowds, so each goes by its kind and the number in its id. */
export function nameOf({ id, label, origin }) {
  return origin === "CALLER" ? id : `${label || "object"} ${id.split("-").at(-1)}`;
}
