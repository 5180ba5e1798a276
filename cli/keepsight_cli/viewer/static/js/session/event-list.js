// The session's latest events, newest first.

import { fromTemplate, KeyedList, setIcon, setText } from "../dom.js";
import { nameOf } from "./states.js";

const MAX_EVENTS = 100;
const KINDS = {
  TARGET_STARTED: { text: "started", icon: "box", tone: "good" },
  TARGET_HIDDEN: { text: "was hidden", icon: "hidden", tone: "warning" },
  TARGET_FOUND_AGAIN: { text: "was found again", icon: "seen", tone: "good" },
  TARGET_LEFT: { text: "left the picture", icon: "left", tone: "warning" },
  TARGET_ENDED: { text: "ended", icon: "ended" },
  CAMERA_STALLED: { text: "The camera stalled", icon: "warning", tone: "warning" },
  CAMERA_CAME_BACK: { text: "The camera came back", icon: "camera", tone: "good" },
  SESSION_OPENED: { text: "The session opened", icon: "camera" },
  SESSION_CLOSED: { text: "The session closed", icon: "done" },
};

export class EventList {
  /** Newest first. */
  events = [];

  constructor(element) {
    this.list = new KeyedList(element, createRow);
  }

  /** A new connection sends the latest events again. */
  add(event) {
    if (this.list.rows.has(event.id) || !(event.kind in KINDS)) return;
    this.events = [event, ...this.events].slice(0, MAX_EVENTS);
    this.list.show(this.events);
  }
}

function createRow() {
  const parts = fromTemplate("event");
  const update = ({ kind, target, cause, time }) => {
    if (parts.root.dataset.tone) return; // an event never changes
    const { text, icon, tone = "plain" } = KINDS[kind];
    const date = new Date(1000 * time);
    const isToday = date.toDateString() === new Date().toDateString();
    parts.root.dataset.tone = tone;
    setIcon(parts.root, icon);
    setText(parts.subject, target ? nameOf(target) : "");
    setText(parts.text, cause === "REMOVED" ? "was removed" : text);
    setText(parts.time, isToday ? date.toLocaleTimeString() : date.toLocaleString());
  };
  return { root: parts.root, update };
}
