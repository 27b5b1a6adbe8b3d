// The calls that a signed-in member makes.

import { account, restart } from "./account.js";
import { request } from "./http.js";

async function send(method, path, options) {
  try {
    return await request(method, path, { key: account.peek().key, ...options });
  } catch (error) {
    if (error.status === 401 && !options?.signal?.aborted) restart();
    throw error;
  }
}

const at = (...segments) =>
  `/api/v1/projects/${[account.peek().projectId, ...segments].map(encodeURIComponent).join("/")}`;

export const sessions = (params, signal) => send("GET", at("sessions"), { params, signal });
export const counts = (params, signal) => send("GET", at("session-counts"), { params, signal });
export const members = (signal) => send("GET", at("members"), { signal });
export const changeMany = (body) => send("POST", at("session-changes"), { body });

export const read = (id, params, signal) => send("GET", at("sessions", id), { params, signal });
export const matches = (id, params, signal) => send("GET", at("sessions", id, "matches"), { params, signal });
export const patch = (id, body) => send("PATCH", at("sessions", id), { body });
export const erase = (id) => send("DELETE", at("sessions", id));
export const note = (id, body) => send("POST", at("sessions", id, "notes"), { body });
export const redact = (id, body) => send("POST", at("sessions", id, "redactions"), { body });
export const tag = (id, name) => send("PUT", at("sessions", id, "tags", name));
export const untag = (id, name) => send("DELETE", at("sessions", id, "tags", name));

export const layouts = (texts, signal) => send("POST", "/web/layouts", { body: { texts }, signal });
export const meaning = (signal) => send("GET", "/web/meaning", { signal });
