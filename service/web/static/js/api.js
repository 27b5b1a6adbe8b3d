// Calls the server. The key is a header and never a cookie, so a request from another site carries none.

const KEY = "backscroll.key";

export class ApiError extends Error {
  constructor(status, message, details = {}) {
    super(message);
    this.status = status;
    this.details = details;
  }
}

export const storedKey = {
  get: () => localStorage.getItem(KEY),
  set: (key) => localStorage.setItem(KEY, key),
  forget: () => localStorage.removeItem(KEY),
  /** Only other tabs raise this event. */
  onChange: (listener) => addEventListener("storage", (event) => [KEY, null].includes(event.key) && listener()),
};

async function call(method, path, { key, params = {}, body, signal } = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== ""));
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  const url = query.size ? `${path}?${query}` : path;
  let response, answer;
  try {
    response = await fetch(url, { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" });
    answer = await response.json();
  } catch {
    signal?.throwIfAborted();
    if (!response)
      throw new ApiError(0, "The server cannot be reached. Check that it is running, and your connection.");
    throw new ApiError(response.status, `The server's answer (status ${response.status}) could not be read.`);
  }
  signal?.throwIfAborted();
  if (!response.ok) throw new ApiError(response.status, answer.message, answer.details);
  return answer;
}

export const identify = (key) => call("GET", "/api/v1/me", { key });
export const redeem = async (ticket) => (await call("POST", "/api/v1/sign-ins", { body: { ticket } })).key;

/** The calls that a signed-in member makes. `onRefused` is called when the key stops working. */
export function connect(key, identity, onRefused) {
  const sessions = `/api/v1/projects/${encodeURIComponent(identity.projectId)}/sessions`;
  const session = (id) => `${sessions}/${encodeURIComponent(id)}`;
  const send = (method, path, options) =>
    call(method, path, { key, ...options }).catch((error) => {
      if (error.status === 401) onRefused();
      throw error;
    });
  return {
    identity,
    sessions: (params, signal) => send("GET", sessions, { params, signal }),
    read: (id, params, signal) => send("GET", session(id), { params, signal }),
    patch: (id, body) => send("PATCH", session(id), { body }),
    delete: (id) => send("DELETE", session(id)),
    note: (id, body) => send("POST", `${session(id)}/notes`, { body }),
    markdown: (texts, signal) => send("POST", "/web/markdown", { body: { texts }, signal }),
  };
}
