// Finds out who the visitor is, and shows the page that the address names.

import { get, post } from "./api.js";
import { fromTemplate, partsOf, setText } from "./dom.js";
import { showNotice } from "./notices.js";
import { showOverview } from "./overview/page.js";
import { repeatWhileVisible } from "./polling.js";
import { linkedSession } from "./routes.js";
import { showSession } from "./session/page.js";
import { showSignIn } from "./sign-in.js";

const RETRY_MS = 2000;

const bar = partsOf(document.querySelector(".top-bar"));
let leaving = new AbortController();

/** Replaces the page. Whatever the old one was doing ends with its signal. */
function openPage(template, title) {
  leaving.abort();
  leaving = new AbortController();
  const parts = fromTemplate(template);
  document.querySelector("main").replaceChildren(parts.root);
  document.title = title ? `${title} · Keepsight` : "Keepsight";
  parts.root.querySelector("h1")?.focus();
  return { parts, signal: leaving.signal, askToSignIn, reopen: start };
}

function showCaller(caller) {
  setText(bar.principal, caller && caller.principal !== "anonymous" ? caller.principal : "");
  bar.readOnly.hidden = !caller?.readOnly;
  bar.signOut.hidden = !caller?.signedIn;
}

function askToSignIn() {
  showCaller(null);
  showSignIn(openPage("sign-in", "Sign in"), start);
}

function start() {
  const { parts, signal } = openPage("connecting");
  const enter = async (visit) => {
    const caller = await get("caller", visit);
    showCaller(caller);
    const id = linkedSession();
    if (id) showSession(openPage("session", id), caller, id);
    else showOverview(openPage("overview", "Sessions"), caller);
  };
  repeatWhileVisible(signal, RETRY_MS, enter, (problem) => {
    if (problem.reason === "UNAUTHENTICATED") askToSignIn();
    else showNotice(parts.notice, problem);
  });
}

bar.signOut.addEventListener("click", () => post("sign-out").then(start, start));
addEventListener("hashchange", start);
start();
