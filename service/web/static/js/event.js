// One entry of a transcript: a message, a note or a change of context.

import { content, indentedJson } from "./content.js";
import { fill, h, icon, tool } from "./dom.js";
import { copy } from "./feedback.js";
import { capitalized, clock, count, time } from "./format.js";

function entry(kind, iconName, header, ...body) {
  const avatar = h("span", { class: "avatar" }, icon(iconName));
  return h("article", { class: `event ${kind}` }, avatar, h("div", null, h("header", null, header), ...body));
}

function message(event, { html, marker, isTarget, link }) {
  const { role, name, position, usage, evidence } = event;
  const body = h("div", { class: "body" });
  const json = indentedJson(event);
  let asSent = false;
  const draw = (open) => {
    const form = asSent ? { text: event.content } : { text: json ?? event.content, html };
    fill(body, content({ role, marker, isTarget: open, ...form }));
  };
  const switchForm = ({ currentTarget }) => {
    currentTarget.ariaPressed = asSent = !asSent;
    draw(true);
  };
  draw(isTarget);

  const speaker = h("strong", { dir: "auto" }, name || capitalized(role));
  if (name) marker.mark(speaker);
  const tokens = (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0);
  const header = [
    speaker,
    name && h("span", null, capitalized(role)),
    time(event.at, clock),
    tokens > 0 && h("span", null, count(tokens, "token")),
    h(
      "span",
      { class: "tools" },
      (html || json) && tool("source", "Show the text as sent", switchForm),
      tool("copy", "Copy the text", () => copy(event.content, "Text")),
      tool("link", `Copy a link to message ${position}`, () => copy(link(position), "Link")),
    ),
  ];
  // A locator is the source's word and may be anything, so it is not made a link.
  const sources = evidence.map(({ label, locator }) =>
    h("li", null, h("bdi", null, label), " ", h("code", null, locator)),
  );
  const cited =
    sources.length > 0 &&
    h("details", null, h("summary", null, `Evidence (${sources.length})`), h("ul", null, sources));
  const element = entry(role, role, header, body, cited);
  element.dataset.position = position;
  element.classList.toggle("target", isTarget);
  return element;
}

function note(event) {
  const header = [h("strong", null, "Private note"), h("span", null, "Only you can see it"), time(event.at, clock)];
  return entry("note", "lock", header, h("div", { class: "plain", dir: "auto" }, event.note));
}

function context(event) {
  const json = h("pre", { class: "plain" }, JSON.stringify(event.context, null, 2));
  const header = [h("strong", null, "Context"), time(event.at, clock)];
  return entry("context", "details", header, h("details", null, h("summary", null, "As the source stated it"), json));
}

export const eventElement = (event, options) => ({ message, note, context })[event.kind]?.(event, options);
