// Calls the viewer's own server.

const TIMEOUT_MS = 20_000;

/** A failure, with the protocol's name for its cause or one of the viewer's own. */
export class Problem extends Error {
  constructor({ reason, message = "" }) {
    super(message);
    this.reason = reason;
  }
}

export function apiUrl(path, query = {}) {
  const url = new URL(`api/${path}`, document.baseURI);
  url.search = new URLSearchParams(query);
  return url;
}

export function get(path, signal) {
  return call(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
}

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return call(path, { method: "POST", headers, body: JSON.stringify(body) });
}

async function call(path, options) {
  let response;
  let body;
  try {
    response = await fetch(apiUrl(path), options);
    body = await response.json();
  } catch {
    throw new Problem({ reason: "VIEWER_UNREACHABLE" });
  }
  if (!response.ok) throw new Problem(body);
  return body;
}
