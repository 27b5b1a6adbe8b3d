// One request to the server. The key is a header and never a cookie, so a request from another site carries none.

import { signal } from "@preact/signals";

const OVERDUE_MS = 3000;
const TIMEOUT_MS = 30_000;

/** A failure whose message is fit to show. `status` is 0 if the server gave no answer. */
export class Problem extends Error {
  constructor(message, status = 0, details = {}) {
    super(message);
    this.status = status;
    this.details = details;
  }
}

/** How many requests have waited unusually long. */
export const overdue = signal(0);

export function explain(error) {
  if (error instanceof Problem) return error.message;
  console.error(error);
  return "Something went wrong in this page. Reload it and try again.";
}

/** `params` is an object or pairs; null values are left out. */
export async function request(method, path, { key, params = {}, body, signal } = {}) {
  const pairs = Symbol.iterator in params ? [...params] : Object.entries(params);
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null));
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  const options = { method, headers, body: body && JSON.stringify(body), cache: "no-store" };
  const response = await fetchInTime(query.size ? `${path}?${query}` : path, options, signal);
  const answer = response.status === 204 ? {} : await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.ok && answer) return answer;
  if (response.ok) throw new Problem("The server's answer was cut short.");
  const isExplained = answer?.message && response.status !== 500;
  const message = isExplained ? answer.message : "The server could not answer. Try again in a moment.";
  throw new Problem(message, response.status, answer?.details);
}

/** The limit is on the wait for an answer, not on its download, which may be large. */
async function fetchInTime(url, options, signal) {
  const deadline = new AbortController();
  let isOverdue = false;
  const timers = [
    setTimeout(() => {
      isOverdue = true;
      overdue.value++;
    }, OVERDUE_MS),
    setTimeout(() => deadline.abort(), TIMEOUT_MS),
  ];
  try {
    return await fetch(url, { ...options, signal: AbortSignal.any([deadline.signal, signal].filter(Boolean)) });
  } catch {
    signal?.throwIfAborted();
    if (deadline.signal.aborted) throw new Problem("The server did not answer in time.");
    throw new Problem("The server cannot be reached. Check that it is running, and your connection.");
  } finally {
    timers.forEach(clearTimeout);
    if (isOverdue) overdue.value--;
  }
}

export function pause(milliseconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds)).then(() => signal?.throwIfAborted());
}
