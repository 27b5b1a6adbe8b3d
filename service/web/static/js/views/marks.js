// Puts the server's highlights into text. The server counts code points, and JavaScript counts UTF-16 units.

import { html } from "./controls.js";

const ASTRAL = /[\u{10000}-\u{10ffff}]/gu;

/** The number of leading values that pass a test, in a list where those come first. */
function countLeading(values, passes) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(values[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A text that is cut at the server's offsets. */
export class CodePoints {
  #text;
  /** The offsets of the characters that take two units. */
  #wide;

  constructor(text) {
    this.#text = text;
    this.#wide = Array.from(text.matchAll(ASTRAL), (found, before) => found.index - before);
    this.length = text.length - this.#wide.length;
  }

  slice(start, end) {
    const unit = (offset) => offset + countLeading(this.#wide, (wide) => wide < offset);
    return this.#text.slice(unit(start), unit(end));
  }
}

/** A span of a text, with marks. `highlights` are in order, and the one that is `best` gets that class. */
export function marked(text, [start, end], highlights, best) {
  const pieces = [];
  for (const highlight of highlights.slice(countLeading(highlights, ([, high]) => high <= start))) {
    const [low, high] = [Math.max(start, highlight[0]), Math.min(end, highlight[1])];
    if (low >= end) break;
    pieces.push(text.slice(start, low), html`<mark class=${highlight === best ? "best" : null}>${text.slice(low, high)}</mark>`);
    start = high;
  }
  return [...pieces, text.slice(start, end)].filter(Boolean);
}

export function Marked({ text, highlights }) {
  const points = new CodePoints(text);
  return marked(points, [0, points.length], highlights ?? []);
}
