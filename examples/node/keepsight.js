// A small Keepsight client, written from the .proto file alone. It sends still images one at a time.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const PROTO = fileURLToPath(new URL("../../protos/keepsight/v1/tracking.proto", import.meta.url));
const definition = loadSync(PROTO, { longs: Number, enums: String, defaults: true, oneofs: true });
const { TrackingService } = grpc.loadPackageDefinition(definition).keepsight.v1;

const RECONNECT_MS = 60_000;
const FIRST_BACKOFF_MS = 20;
const MAX_BACKOFF_MS = 1000;
const CHANNEL_OPTIONS = {
  "grpc.use_local_subchannel_pool": 1, // a connection of its own, so that sessions spread out
  "grpc.keepalive_time_ms": 5000,
};
const RESUMABLE_OUTCOMES = ["FRAME_OUTCOME_TRACKED", "FRAME_OUTCOME_NO_TARGETS"];

/** Starts a call on a new connection. `server` has an `address`, and may have `token` and `tls`. */
function dial(server, method, ...request) {
  const credentials = server.tls ? grpc.credentials.createSsl() : grpc.credentials.createInsecure();
  const stub = new TrackingService(server.address, credentials, CHANNEL_OPTIONS);
  const metadata = new grpc.Metadata();
  if (server.token) metadata.set("authorization", `Bearer ${server.token}`);
  const call = stub[method](...request, metadata);
  call.on("error", () => {}); // whoever reads the call gets the error
  call.on("status", () => stub.close());
  return call;
}

/** Paces the attempts to get through one outage. */
class Backoff {
  #deadline = Date.now() + RECONNECT_MS;
  #ceiling = FIRST_BACKOFF_MS;

  /** Throws an error that is final. One with no reason from the server is the transport's. */
  async after(error) {
    const isFromTransport = error.metadata?.get("keepsight-reason").length === 0;
    const mayRetry = isFromTransport
      ? error.code !== grpc.status.RESOURCE_EXHAUSTED && error.code !== grpc.status.UNIMPLEMENTED
      : error.code === grpc.status.UNAVAILABLE;
    if (!mayRetry || Date.now() > this.#deadline) throw error;
    await sleep(this.#ceiling * (0.5 + Math.random() / 2));
    this.#ceiling = Math.min(this.#ceiling * 2, MAX_BACKOFF_MS);
  }
}

/** One camera. Await each call before you make the next. */
export class Session {
  #server;
  #open;
  #call = null;
  #responses = null;
  #nextFrameId = 0;
  #lastCommandId = 0;

  constructor(server, sessionId) {
    this.#server = server;
    this.#open = { sessionId, mode: "OPEN_MODE_CREATE", holderId: randomUUID(), redirects: 0 };
  }

  /** Resolves to a CommandResult. If `durable` is false, a crash of the server may lose it. */
  async add(targetId, box) {
    const command = { commandId: ++this.#lastCommandId, targetId, add: { box } };
    const result = await this.#ask({ command }, "commandResult");
    if (result.error) throw new Error(result.error.message);
    return result;
  }

  /** Resolves to the FrameResult of a JPEG or PNG file's bytes. */
  async track(image) {
    const frame = { frameId: this.#nextFrameId++, image };
    const result = await this.#ask({ frame }, "frameResult");
    if (RESUMABLE_OUTCOMES.includes(result.outcome)) this.#open.lastResult = result;
    return result;
  }

  async close() {
    try {
      await this.#ask({ close: {} }, null);
    } catch (error) {
      if (error.code !== grpc.status.NOT_FOUND) throw error; // an earlier attempt got through
    }
  }

  /** After a broken call it sends the request again. The server knows it by its id. */
  async #ask(request, kind) {
    for (let backoff; ; ) {
      try {
        if (!this.#call) await this.#connect();
        this.#call.write(request);
        return await this.#receive(kind);
      } catch (error) {
        this.#call?.cancel();
        this.#call = null;
        backoff ??= new Backoff();
        await backoff.after(error);
      }
    }
  }

  async #connect() {
    this.#call = dial(this.#server, "track");
    this.#responses = this.#call[Symbol.asyncIterator]();
    this.#call.write({ open: this.#open });
    this.#open.redirects += 1; // in case the answer is Draining
    const opened = await this.#receive("opened");
    if (opened.resume !== "RESUME_CREATED") console.error(`reconnected: ${opened.resume}`);
    const { sessionId } = opened;
    Object.assign(this.#open, { sessionId, mode: "OPEN_MODE_RECONNECT", redirects: 0 });
  }

  /** The next message of that kind, or with none, the stream's end. Draining ends in an error. */
  async #receive(kind) {
    for (;;) {
      const { value, done } = await this.#responses.next();
      if (done && kind) throw new Error("the server ended the stream without an answer");
      if (done || value.kind === kind) return value?.[kind];
    }
  }
}

/** Yields a session's WatchResponse messages, through restarts, until the session ends. */
export async function* watch(server, sessionId) {
  const request = { sessionId };
  let createdUnixUs;
  let backoff;
  for (;;) {
    const call = dial(server, "watch", request);
    try {
      for await (const response of call) {
        backoff = undefined;
        const { watching, frameResult } = response;
        if (watching) {
          createdUnixUs ??= watching.createdUnixUs;
          if (watching.createdUnixUs !== createdUnixUs) return; // a new session has taken the id
          request.afterSequence = watching.sequence;
        } else if (frameResult) {
          request.afterSequence = frameResult.timing.sequence;
          yield response;
        }
      }
      return;
    } catch (error) {
      if (createdUnixUs && error.code === grpc.status.NOT_FOUND) return;
      backoff ??= new Backoff();
      await backoff.after(error);
    } finally {
      call.cancel();
    }
  }
}
