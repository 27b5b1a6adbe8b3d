// The body of a message: as Markdown or as plain text, folded if it is long, and a stretch at a time if it is huge.

import { button, h } from "./dom.js";
import { count } from "./format.js";
import { prose } from "./markdown.js";

const STRETCH = 40_000;
const LEAD_IN = 2_000;
const UNFOLDED = { lines: 8, length: 700 };
const COLOUR_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** A tool's one-line JSON, indented; or null. Numbers keep their digits, which a plain round trip would not. */
export function indentedJson({ role, content }) {
  if (role !== "tool" || !JSON.rawJSON || content.length > STRETCH) return null;
  if (!/^[[{].{80}/.test(content) || content.trimEnd().includes("\n")) return null;
  try {
    const exact = (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value);
    return JSON.stringify(JSON.parse(content, exact), null, 2);
  } catch {
    return null;
  }
}

function marked(element, marker) {
  marker.mark(element);
  return element;
}

const plain = (text, marker) =>
  marked(h("div", { class: "plain", dir: "auto" }, text.replace(COLOUR_CODES, "")), marker);

/** Laying out megabytes would freeze the page, so the reader asks for each further stretch. */
function stretches(text, offset, marker) {
  // Cut at the end of a line where one is near, and never inside a surrogate pair.
  const cut = (at) => {
    if (at <= 0 || at >= text.length) return at <= 0 ? 0 : text.length;
    const lineEnd = text.slice(at, at + 200).indexOf("\n");
    return lineEnd >= 0 ? at + lineEnd + 1 : at + (text.codePointAt(at - 1) > 0xffff);
  };
  let start = cut(offset - LEAD_IN);
  let end = cut(start + STRETCH);
  const showEarlier = () => {
    const from = cut(start - STRETCH);
    earlier.after(plain(text.slice(from, start), marker));
    start = from;
    label();
  };
  const showLater = () => {
    const to = cut(end + STRETCH);
    later.before(plain(text.slice(end, to), marker));
    end = to;
    label();
  };
  const [earlier, later] = [button("", showEarlier, "link rest"), button("", showLater, "link rest")];
  const label = () => {
    earlier.textContent = `Show earlier text (${count(start, "character")} above)`;
    later.textContent = `Show more (${count(text.length - end, "character")} below)`;
    earlier.hidden = start === 0;
    later.hidden = end === text.length;
  };
  label();
  return h("div", null, earlier, plain(text.slice(start, end), marker), later);
}

function foldable(body, open) {
  const box = h("div", { class: "fold" }, body);
  const marks = body.querySelectorAll("mark:not(.continued)").length;
  const toggle = button("", () => show(box.classList.contains("folded")), "link unfold");
  const show = (shown) => {
    box.classList.toggle("folded", !shown);
    toggle.ariaExpanded = shown;
    toggle.textContent = shown ? "Show less" : `Show all${marks ? ` (${count(marks, "marked word")})` : ""}`;
    if (!shown && toggle.isConnected) toggle.scrollIntoView({ block: "nearest" });
  };
  show(open);
  // Whatever is inside, such as a link or a mark, must be seen when it takes the focus.
  box.addEventListener("focusin", () => show(true));
  return h("div", null, box, toggle);
}

/** `isTarget` is for the message that the reader came to see: it is unfolded, and opens at its best passage. */
export function content({ role, text, html, marker, isTarget }) {
  if (!text) return h("p", { class: "hint" }, "Empty message");
  let body;
  if (html) body = marked(prose(html), marker);
  else if (text.length <= STRETCH) body = plain(text, marker);
  else body = stretches(text, isTarget ? marker.bestOffset(text) : 0, marker);
  const isLong = text.length > UNFOLDED.length || text.split("\n").length > UNFOLDED.lines;
  const folds = ["tool", "system"].includes(role) ? isLong : text.length > STRETCH;
  return folds ? foldable(body, isTarget) : body;
}
