// Has the server lay out messages. A message without a layout, for whatever reason, is shown as plain text.

import { signal } from "@preact/signals";

import * as api from "./api.js";
import { pause } from "./http.js";

// The limits of service/web/rendering.py.
const TEXT_LENGTH = 32_000;
const TEXTS_PER_REQUEST = 16;
const LONGEST_WAIT_MS = 1000;

// Most chat messages have none of these, and need no round trip.
const SYNTAX = /[`*|{[]|:\/\/|^\s*(?:[#<>@~+-]|\d+[.)] )|^ {4}/m;
// Not every source says which messages are calls.
const CALL = /^([\w.-]+)\(.*\)$/s;

/** The tool that a message calls, or null. */
export function toolCalled({ role, name, content, isToolCall }) {
  if (isToolCall) return name ?? "tool";
  return role === "assistant" ? (content.match(CALL)?.[1] ?? null) : null;
}

export const isProse = (message) => message.role === "assistant" && toolCalled(message) === null;

/** Starts the server's process for layouts while the member is still typing. */
export const warmUp = () => api.layouts([]).catch(() => {});

/** Gives each event a `layout` signal, and waits a little for their values. Unchanged `known` events are kept. */
export async function withLayouts(events, known, abort) {
  const byId = new Map(known.map((event) => [event.id, event]));
  const waiting = [];
  const prepared = events.map((event) => {
    const { layout, ...old } = byId.get(event.id) ?? {};
    if (layout && JSON.stringify(old) === JSON.stringify(event)) return byId.get(event.id);
    const fresh = { ...event, layout: signal(null) };
    if (event.content?.length <= TEXT_LENGTH && SYNTAX.test(event.content)) waiting.push(fresh);
    return fresh;
  });
  const requests = [];
  while (waiting.length) requests.push(layOut(waiting.splice(0, TEXTS_PER_REQUEST), abort));
  await Promise.race([Promise.allSettled(requests), pause(LONGEST_WAIT_MS)]);
  abort.throwIfAborted();
  return prepared;
}

async function layOut(messages, abort) {
  const texts = messages.map((message) => ({ text: message.content, prose: isProse(message) }));
  const layouts = await api.layouts(texts, abort);
  messages.forEach((message, index) => (message.layout.value = layouts[index]));
}
