// Repeats work for as long as someone is looking. A hidden tab asks the server for nothing.

import { Problem } from "./api.js";

/**
 * Runs `work(signal)` again and again, `pauseMs` apart, until `pageSignal` aborts. Its own signal
 * also aborts when the tab is hidden, and the work starts anew when the tab is shown.
 */
export function repeatWhileVisible(pageSignal, pauseMs, work, onProblem) {
  let visit;
  const follow = async () => {
    visit?.abort();
    if (document.hidden) return;
    visit = new AbortController();
    const signal = AbortSignal.any([pageSignal, visit.signal]);
    while (!signal.aborted) {
      try {
        await work(signal);
      } catch (error) {
        if (!(error instanceof Problem)) reportError(error);
        else if (!signal.aborted) onProblem(error);
      }
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  };
  document.addEventListener("visibilitychange", follow, { signal: pageSignal });
  follow();
}
