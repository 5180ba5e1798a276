// Turns a mouse, a pen or a finger on the picture into clicks and boxes.

const MIN_DRAG_PIXELS = 6; // on the screen; a shorter move is a click

/**
 * Calls `onClick(point)` or `onBox(box, shown)`, in the frame's own pixels. The picture holds still
 * from the press until the promise from `onBox` settles.
 */
export function listenForDrawing(stage, { onClick, onBox }, signal) {
  const { canvas } = stage;
  let drag = null;
  let isSending = false;

  function cancel() {
    if (!drag) return;
    drag = null;
    stage.release();
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (drag)
      cancel(); // a second finger
    else if (event.isPrimary && event.button === 0 && stage.shown && !isSending) {
      drag = { press: event, start: stage.pointOf(event), box: null };
      canvas.setPointerCapture(event.pointerId);
      stage.hold();
    }
  });

  canvas.addEventListener("pointermove", (event) => {
    if (event.pointerId !== drag?.press.pointerId) return;
    const moved = Math.hypot(event.x - drag.press.x, event.y - drag.press.y);
    if (!drag.box && moved < MIN_DRAG_PIXELS) return;
    drag.box = boxBetween(drag.start, stage.pointOf(event));
    stage.hold(drag.box);
  });

  canvas.addEventListener("pointerup", async (event) => {
    if (event.pointerId !== drag?.press.pointerId) return;
    const { start, box } = drag;
    [drag, isSending] = [null, true];
    try {
      await (box ? onBox(box, stage.shown) : onClick(start));
    } finally {
      isSending = false;
      stage.release();
    }
  });

  canvas.addEventListener("pointercancel", cancel);
  // A finger that rests before it drags would otherwise open a menu.
  canvas.addEventListener("contextmenu", (event) => drag && event.preventDefault());
  addEventListener("keydown", (event) => event.key === "Escape" && cancel(), { signal });
}

function boxBetween([x0, y0], [x1, y1]) {
  return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
}
