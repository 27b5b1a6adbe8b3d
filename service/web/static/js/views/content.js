// The body of a message: laid out or plain, folded if it is long, and a window at a time if it is huge.
// All its text is cut from the message itself. A layout only says which spans go in which elements.

import { h } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";

import { count } from "../format.js";
import { Button, html } from "./controls.js";
import { CodePoints, marked } from "./marks.js";

const WINDOW = 40_000;
const LEAD_IN = 2_000;
const UNFOLDED = { lines: 8, length: 700 };
const PASSAGE = 300;
const DIRECTIONS = { code: "ltr", pre: "ltr", p: "auto", ul: "auto", ol: "auto", blockquote: "auto", table: "auto" };

/** The highlight that starts the passage with the most different marked words. */
function bestOf(text, highlights) {
  const words = highlights.map((span) => text.slice(...span).toLowerCase());
  const weights = highlights.map(([start], first) => {
    const near = words.filter((_, index) => index >= first && highlights[index][0] < start + PASSAGE);
    return [...new Set(near)].join("").length;
  });
  return highlights[weights.indexOf(Math.max(...weights))];
}

/** `leaf` draws a span of the text. */
function laidOut(node, leaf) {
  if (Array.isArray(node)) return leaf(node);
  const link = node.href && { href: node.href, target: "_blank", rel: "noopener noreferrer" };
  const children = node.children.map((child) => laidOut(child, leaf));
  return h(node.tag, { class: node.style, dir: DIRECTIONS[node.tag], ...link }, children);
}

export function Content({ text, layout, isProse, highlights = [], isTarget, foldsEarly }) {
  const points = useMemo(() => new CodePoints(text), [text]);
  if (!text) return html`<p class="hint">Empty message</p>`;
  const best = isTarget ? bestOf(points, highlights) : null;
  // `data-start` lets a selection be traced back to the message.
  const leaf = (span) => span[0] < span[1] && html`<span data-start=${span[0]}>${marked(points, span, highlights, best)}</span>`;
  const content =
    points.length > WINDOW
      ? html`<${Windowed} length=${points.length} around=${(best ?? highlights[0])?.[0] ?? 0} leaf=${leaf} />`
      : (layout?.map((node) => laidOut(node, leaf)) ?? leaf([0, points.length]));
  const body = html`<div class="body ${layout && isProse ? "prose" : "plain"}">${content}</div>`;
  const isLong = text.length > UNFOLDED.length || text.split("\n", UNFOLDED.lines + 1).length > UNFOLDED.lines;
  const folds = foldsEarly ? isLong : points.length > WINDOW;
  return folds ? html`<${Fold} isTarget=${isTarget} marks=${highlights.length}>${body}<//>` : body;
}

/** Laying out megabytes would freeze the page, so the reader asks for each further window. */
function Windowed({ length, around, leaf }) {
  const [{ earlier, later }, setShown] = useState({ earlier: 0, later: 1 });
  const edge = (index) => Math.min(length, Math.max(0, Math.max(0, around - LEAD_IN) + index * WINDOW));
  const [start, end] = [edge(-earlier), edge(later)];
  const more = (label, change) =>
    html`<${Button} kind="link rest" onClick=${() => setShown({ earlier, later, ...change })}>${label}<//>`;
  return html`${start > 0 && more(`Show earlier text (${count(start, "character")} above)`, { earlier: earlier + 1 })}
    ${leaf([start, end])}
    ${end < length && more(`Show more (${count(length - end, "character")} below)`, { later: later + 1 })}`;
}

/** It opens for the message that the reader came to see, and stays open until they fold it. */
function Fold({ isTarget, marks, children }) {
  const [choice, setChoice] = useState(null);
  const wasTarget = useRef(false);
  wasTarget.current ||= isTarget;
  const isOpen = choice?.isTarget === isTarget || !isTarget ? (choice?.isOpen ?? wasTarget.current) : true;
  const toggle = ({ target }) => {
    setChoice({ isOpen: !isOpen, isTarget });
    if (isOpen) requestAnimationFrame(() => target.scrollIntoView({ block: "nearest" }));
  };
  // A link inside must be seen when it takes the focus.
  return html`<div class="fold ${isOpen ? "" : "folded"}" onFocusIn=${() => setChoice({ isOpen: true, isTarget })}>
      ${children}
    </div>
    <${Button} kind="link" aria-expanded=${isOpen} onClick=${toggle}>
      ${isOpen ? "Show less" : `Show all${marks ? ` (${count(marks, "marked word")})` : ""}`}
    <//>`;
}
