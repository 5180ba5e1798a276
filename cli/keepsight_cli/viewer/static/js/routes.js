// A page's address. It lies in the fragment, where any session id is safe, even "..".

const SESSION = "#/?";

export function sessionLink(id) {
  return SESSION + new URLSearchParams({ session: id });
}

/** The id of the session that the address names, or null for the overview. */
export function linkedSession() {
  return new URLSearchParams(location.hash.slice(SESSION.length)).get("session");
}
