// Trades a token for a cookie. The page keeps no copy of the token.

import { post } from "./api.js";
import { showNotice } from "./notices.js";

export function showSignIn({ parts }, onSignedIn) {
  parts.token.focus();
  parts.form.addEventListener("submit", async (event) => {
    event.preventDefault();
    showNotice(parts.notice, null);
    try {
      await post("sign-in", { token: parts.token.value });
      onSignedIn();
    } catch (problem) {
      showNotice(parts.notice, problem);
      parts.token.select();
    }
  });
}
