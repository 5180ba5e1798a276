// When each target was seen and when it was not, as its events tell. Unlike pictures, they also
// cover the time for which the page was not shown.

const IS_OCCLUDED_AFTER = {
  TARGET_STARTED: false,
  TARGET_FOUND_AGAIN: false,
  TARGET_HIDDEN: true,
  TARGET_LEFT: true,
};

/** Takes events, newest first, each with its time `at` on the roster's clock. */
export function spellsOf(targetId, events, now) {
  const spells = [];
  let [start, occluded, isStalled] = [null, undefined, false];
  const endSpell = (end) => {
    if (occluded !== undefined && !isStalled) spells.push({ start, end, occluded });
    start = end;
  };
  for (const { kind, target, at } of events.toReversed()) {
    if (target && target.id !== targetId) continue;
    endSpell(at);
    if (target) occluded = IS_OCCLUDED_AFTER[kind];
    else isStalled = kind === "CAMERA_STALLED";
  }
  endSpell(now);
  return spells;
}
