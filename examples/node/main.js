// Follows a box through a folder of JPEG files, or watches a session that something else feeds.
//
//     npm ci
//     node main.js track SESSION FOLDER X,Y,WIDTH,HEIGHT
//     node main.js watch SESSION
//
// KEEPSIGHT_SERVER names the server. With KEEPSIGHT_TOKEN, TLS is used beyond this machine.

import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Session, watch } from "./keepsight.js";

const FRAME_INTERVAL_MS = 40;

const address = process.env.KEEPSIGHT_SERVER ?? "localhost:50051";
const token = process.env.KEEPSIGHT_TOKEN;
const isLocal = /^(localhost|127\.0\.0\.1|\[::1\]):/.test(address);
const server = { address, token, tls: Boolean(token) && !isLocal };

function print({ frameId, targets, error }) {
  if (error) console.error(`frame ${frameId}: ${error.message}`);
  for (const { targetId, state, box } of targets) {
    const place = [box.x, box.y, box.width, box.height].map(Math.round).join(",");
    console.log(frameId, targetId, state.replace("TARGET_STATE_", ""), place);
  }
}

async function trackFolder(sessionId, folder, boxText) {
  const names = (await readdir(folder)).filter((name) => /\.jpe?g$/i.test(name));
  names.sort(new Intl.Collator("en", { numeric: true }).compare);
  const [x, y, width, height] = boxText.split(",").map(Number);
  const session = new Session(server, sessionId);
  await session.add("target", { x, y, width, height });
  for (const name of names) {
    print(await session.track(await readFile(join(folder, name))));
    await sleep(FRAME_INTERVAL_MS);
  }
  await session.close();
}

async function watchSession(sessionId) {
  for await (const { frameResult, missedCount } of watch(server, sessionId)) {
    if (missedCount) console.error(`missed ${missedCount} frames`);
    print(frameResult);
  }
}

const [command, ...words] = process.argv.slice(2);
try {
  if (command === "track" && words.length === 3) await trackFolder(...words);
  else if (command === "watch" && words.length === 1) await watchSession(...words);
  else throw new Error("write 'track SESSION FOLDER X,Y,WIDTH,HEIGHT' or 'watch SESSION'");
} catch (error) {
  console.error(error.details ?? error.message);
  process.exit(1);
}
