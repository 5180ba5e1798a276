// Describes a session in a few words, the same way on every page.

export const STATUSES = {
  live: { text: "Live", icon: "live", tone: "good" },
  stalled: { text: "Stalled", icon: "warning", tone: "warning" },
  detached: { text: "Detached", icon: "unplugged" },
  playing: { text: "Playing", icon: "play", tone: "good" },
  paused: { text: "Paused", icon: "pause" },
  offline: { text: "Offline", icon: "unplugged", tone: "danger" },
  ended: { text: "Ended", icon: "done" },
};

export function statusOf(session) {
  if (session.playback) return session.playback.paused ? "paused" : "playing";
  if (session.stalled) return "stalled";
  return session.connected ? "live" : "detached";
}

export function isFlowing(session) {
  return ["live", "playing"].includes(statusOf(session));
}

/** The frame rate, or else how long ago the frames stopped. */
export function paceOf(session) {
  const { rate, lastFrameAge } = session;
  if (lastFrameAge === null) return "No frames yet";
  if (!isFlowing(session)) return `Last frame ${duration(lastFrameAge)} ago`;
  return rate ? `${rate.toFixed(rate < 10 ? 1 : 0)} fps` : "Starting";
}

function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function labelsOf(session) {
  return session.labels.map(([name, value]) => `${name}=${value}`);
}

export function showLabels(place, session) {
  const labels = labelsOf(session);
  if (place.textContent === labels.join("")) return;
  const chip = (text) =>
    Object.assign(document.createElement("bdi"), { textContent: text, title: text });
  place.replaceChildren(...labels.map(chip));
}
