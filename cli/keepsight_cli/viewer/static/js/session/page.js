// A session's page. It joins the feed to the picture, the lists and the visitor's commands.

import { Problem } from "../api.js";
import { isShortcut, setText } from "../dom.js";
import { repeatWhileVisible } from "../polling.js";
import { showHeading, showHint, showTrouble } from "./captions.js";
import { listenForDrawing } from "./drawing.js";
import { EventList } from "./event-list.js";
import { followSession } from "./feed.js";
import { Roster } from "./roster.js";
import { Stage } from "./stage.js";
import { Steering } from "./steering.js";
import { TargetList } from "./target-list.js";
import { Transport } from "./transport.js";

const RECONNECT_MS = 1000;
const TEXT_REFRESH_MS = 200; // numbers that changed with every picture could not be read

export function showSession({ parts, signal, askToSignIn, reopen }, { readOnly }, sessionId) {
  const state = { session: null, frame: null, problem: null, isOverdue: false };
  const roster = new Roster();
  const stage = new Stage(parts, signal);
  const steering = new Steering({ parts, sessionId, readOnly, roster, onChange: render });
  const transport = new Transport(parts, {
    onChange: render,
    onProblem: (problem) => steering.refuse(problem),
  });
  const eventList = new EventList(parts.events);
  const targetList = new TargetList(parts, steering, roster, eventList);
  let textTimer = 0;

  function renderPicture() {
    if (state.frame) stage.show(state.frame, roster.targets());
    textTimer ||= setTimeout(renderText, TEXT_REFRESH_MS);
  }

  function renderText() {
    if (signal.aborted) return;
    clearTimeout(textTimer);
    textTimer = 0;
    const targets = roster.targets();
    if (state.session) state.session.playback = transport.playback;
    if (transport.playback?.paused) roster.stopClock();
    steering.isRedrawing &&= targets.some(({ id }) => id === steering.selectedId);
    steering.noteNames(targets.map(({ id }) => id));
    showHeading(parts, state);
    showTrouble(parts, state);
    showHint(parts, state, steering, targets);
    const canSteer = !state.problem && !readOnly;
    transport.show(state.frame?.time ?? 0, canSteer);
    targetList.show(targets, canSteer);
  }

  function render() {
    stage.selectedId = steering.selectedId;
    renderPicture();
    renderText();
  }

  const handlers = {
    frame(frame) {
      const isFirst = !state.frame;
      state.frame = frame;
      roster.observe(frame);
      if (isFirst) render();
      else renderPicture();
    },
    status({ session, savedTargets }) {
      // A new session of the same id numbers its frames anew, so the old picture must go.
      if (state.session && state.session.created !== session.created) reopen();
      // A picture has had time to come by the second status.
      Object.assign(state, { session, problem: null, isOverdue: Boolean(state.session) });
      transport.playback = session.playback;
      if (savedTargets) roster.reconcile(savedTargets);
      if (session.stalled && !session.playback) roster.markGap();
      render();
    },
    event(event) {
      eventList.add({ ...event, at: roster.secondsAgo(event.age) });
      if (event.target) steering.noteNames([event.target.id]);
    },
    refusal: (message) => steering.refuse(new Problem(message)),
  };

  function follow(visit) {
    roster.markGap();
    return followSession(sessionId, () => stage.pictureSide(), handlers, visit);
  }

  function onProblem(problem) {
    if (problem.reason === "FINISHED") transport.playback = null;
    if (problem.reason === "UNAUTHENTICATED") askToSignIn();
    // After a finished run, its viewer is meant to be gone.
    else if (state.problem?.reason !== "FINISHED") state.problem = problem;
    render();
  }

  function onKey(event) {
    if (!isShortcut(event) || event.repeat) return;
    const { selectedId, isRedrawing } = steering;
    if (event.key === "Escape") steering.select(isRedrawing ? selectedId : null);
    if (["Delete", "Backspace"].includes(event.key) && selectedId) steering.remove(selectedId);
    const takesSpace = event.target.matches("button, input:not(:checked)");
    if (event.key === " " && transport.playback && !takesSpace) {
      event.preventDefault();
      transport.toggle();
    }
  }

  const onClick = (point) => steering.select(stage.targetAt(point)?.id ?? null);
  const onBox = (box, shown) => steering.draw(box, shown);
  setText(parts.name, sessionId);
  listenForDrawing(stage, { onClick, onBox }, signal);
  addEventListener("keydown", onKey, { signal });
  repeatWhileVisible(signal, RECONNECT_MS, follow, onProblem);
  render();
}
