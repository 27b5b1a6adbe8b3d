// Has the server render Markdown. This is the one place where a string becomes markup.

import { h } from "./dom.js";

// The limits of service/web/rendering.py.
const TEXT_LENGTH = 32_000;
const TEXTS_PER_REQUEST = 16;
// Most chat messages have none of these, and need no round trip.
const SYNTAX = /[`*_|~]|:\/\/|mailto:|^ *(?:[#>+=-]|\d+[.)] )|^ {4}/m;

const policy = globalThis.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });

const isMarkdown = ({ kind, role, content }) =>
  kind === "message" && role !== "tool" && content.length <= TEXT_LENGTH && SYNTAX.test(content);

/** Starts the server's renderer while the member is still typing. */
export function warmUp(api) {
  if (!api.identity.impersonatedBy) api.markdown([]).catch(() => {});
}

/** Maps the ids of messages to their HTML. Any that is left out, for whatever reason, is shown as plain text. */
export async function renderMarkdown(api, events, signal) {
  const messages = events.filter(isMarkdown);
  const rendered = new Map();
  const requests = [];
  while (messages.length) {
    const batch = messages.splice(0, TEXTS_PER_REQUEST);
    const keep = ({ html }) => batch.forEach(({ id }, index) => rendered.set(id, html[index]));
    requests.push(
      api
        .markdown(
          batch.map(({ content }) => content),
          signal,
        )
        .then(keep),
    );
  }
  await Promise.allSettled(requests);
  signal.throwIfAborted();
  return rendered;
}

export function prose(html) {
  const element = h("div", { class: "prose", dir: "auto" });
  element.innerHTML = policy?.createHTML(html) ?? html;
  return element;
}
