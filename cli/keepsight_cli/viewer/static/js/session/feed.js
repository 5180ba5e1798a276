// Receives one session's pictures, status and events over a WebSocket.

import { apiUrl, Problem } from "../api.js";

const SILENCE_MS = 15_000; // a status comes every second, so the network has gone
const HEADER_LENGTH_BYTES = 4;

/**
 * Calls `handlers[type](message)` for each message, until `signal` aborts or `pictureSide()` grows.
 * Rejects with a Problem when the connection ends by itself.
 */
export function followSession(id, pictureSide, handlers, signal) {
  const side = pictureSide();
  const url = apiUrl("feed", { session: id, side });
  url.protocol = url.protocol.replace("http", "ws");
  const socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
  const { promise, resolve, reject } = Promise.withResolvers();
  const lose = () => reject(new Problem({ reason: "VIEWER_UNREACHABLE" }));
  let silence = setTimeout(lose, SILENCE_MS);
  let earlier = Promise.resolve();
  let isOver = false;

  async function handle(data) {
    const message = typeof data === "string" ? JSON.parse(data) : await readFrame(data);
    if (isOver) return;
    if (message.type === "problem") reject(new Problem(message));
    else handlers[message.type](message);
    if (message.type === "status" && pictureSide() > side) resolve();
  }

  socket.onmessage = ({ data }) => {
    clearTimeout(silence);
    silence = setTimeout(lose, SILENCE_MS);
    // Decoding takes time, and messages must keep their order.
    earlier = earlier.then(() => handle(data)).catch(reportError);
    // The viewer sends the next picture only when asked, so a slow page skips and never lags.
    if (typeof data !== "string") earlier.then(() => isOver || socket.send("next"));
  };
  socket.onclose = () => earlier.then(lose);
  signal.addEventListener("abort", resolve);
  return promise.finally(() => {
    isOver = true;
    signal.removeEventListener("abort", resolve);
    clearTimeout(silence);
    socket.close();
  });
}

/** A frame's boxes and its JPEG come in one message, so they cannot part. */
async function readFrame(buffer) {
  const length = new DataView(buffer).getUint32(0);
  const header = new Uint8Array(buffer, HEADER_LENGTH_BYTES, length);
  const jpeg = new Uint8Array(buffer, HEADER_LENGTH_BYTES + length);
  const picture = await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
  return { ...JSON.parse(new TextDecoder().decode(header)), picture };
}
