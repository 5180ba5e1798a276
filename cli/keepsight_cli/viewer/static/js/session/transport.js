// The play button and the position, for a file that this viewer's command is playing.

import { post } from "../api.js";
import { setBadge, setText } from "../dom.js";

export class Transport {
  /** `{paused, duration}`, or null for a camera. */
  playback = null;

  constructor(parts, { onChange, onProblem }) {
    Object.assign(this, { parts, onChange, onProblem });
    parts.play.addEventListener("click", () => this.toggle());
  }

  async toggle() {
    if (!this.playback || this.parts.play.disabled) return;
    try {
      this.playback = await post("playback", { paused: !this.playback.paused });
      this.onChange();
    } catch (problem) {
      this.onProblem(problem);
    }
  }

  show(seconds, canSteer) {
    const { transport, play, progress, position } = this.parts;
    transport.hidden = !this.playback;
    if (!this.playback) return;
    const { paused, duration } = this.playback;
    setBadge(play, paused ? { text: "Play", icon: "play" } : { text: "Pause", icon: "pause" });
    play.disabled = !canSteer;
    progress.hidden = !duration;
    progress.value = duration ? seconds / duration : 0;
    setText(position, clock(seconds) + (duration ? ` / ${clock(duration)}` : ""));
  }
}

function clock(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  return `${Math.floor(whole / 60)}:${`${whole % 60}`.padStart(2, "0")}`;
}
