// One row of the results.

import { h, icon } from "./dom.js";
import { brief, capitalized, count, time, titleOf } from "./format.js";

const MARKS_IN_LINK = 8;
const CODE_FENCE = /```[a-z]*/g;

/** Splits a preview into plain and highlighted pieces, which alternate. The offsets count code points. */
function pieces({ matchPreview, match }) {
  const characters = [...matchPreview];
  const edges = [0, ...(match?.highlights ?? []).flat(), characters.length];
  return edges.slice(1).map((end, index) => characters.slice(edges[index], end).join(""));
}

/** Where a result leads. It carries the words that matched, since a typo or an ending may hide them from the query. */
export function destination(item) {
  const matched = item.matchPreview ? pieces(item).filter((_, index) => index % 2) : [];
  const marks = new Set(matched.map((word) => word.toLowerCase()));
  return {
    id: item.id,
    project: item.projectId,
    position: item.match?.position,
    marks: [...marks].slice(0, MARKS_IN_LINK),
  };
}

/** The short facts under a title. */
export function facts(session) {
  const isPrivate = session.visibility === "private";
  return h(
    "p",
    { class: "meta" },
    h(
      "span",
      null,
      isPrivate && h("span", { role: "img", "aria-label": "Private", title: "Private" }, icon("lock")),
      h("bdi", null, session.owner),
    ),
    h("span", null, count(session.messageCount, "message")),
    session.modelId && h("bdi", null, session.modelId),
    session.parentRef?.label && h("bdi", null, session.parentRef.label),
    session.sourceType !== "direct" && h("span", { class: "tag" }, capitalized(session.sourceType)),
    session.status === "archived" && h("span", { class: "tag" }, "Archived"),
  );
}

function preview(item, marker) {
  if (item.matchPreview) {
    const role = item.match && h("span", { class: `role ${item.match.role}` }, capitalized(item.match.role));
    const text = pieces(item).map((piece, index) =>
      index % 2 ? h("mark", null, piece) : piece.replace(CODE_FENCE, ""),
    );
    return h("p", { class: "preview" }, role, h("bdi", null, text));
  }
  if (!item.title || !item.firstMessagePreview) return null;
  const element = h("p", { class: "preview opening", dir: "auto" }, item.firstMessagePreview);
  marker.mark(element);
  return element;
}

export function resultRow(item, marker, href) {
  const title = h("h2", { dir: "auto" }, titleOf(item));
  marker.mark(title);
  const heading = h("div", { class: "heading" }, title, time(item.lastActivityAt, brief));
  return h("a", { class: "result", href }, heading, preview(item, marker), facts(item));
}
