// Keeps the reader's place in a scrolling list while rows come, go and change size. Rows have a `data-row` key.

import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";

import { html } from "./controls.js";

const NEAR_BOTTOM_PX = 40;

class Scroller {
  element = null;
  /** Called with the place, `{key, index, offset}`, whenever it may have changed. */
  onMove = () => {};
  #anchor = null;

  attach = (element) => (this.element = element);

  get isAtBottom() {
    const { scrollHeight, scrollTop, clientHeight } = this.element;
    return scrollHeight - scrollTop - clientHeight < NEAR_BOTTOM_PX;
  }

  row(key) {
    return this.element.querySelector(`[data-row="${CSS.escape(key)}"]`);
  }

  /** Scrolls to a place, or with none to the top. If its row has gone, the one now at its index stands in. */
  restore(place) {
    const row = place && (this.row(place.key) ?? this.#rows()[place.index]);
    this.scroll(() => (this.element.scrollTop = row ? row.offsetTop - place.offset : 0));
  }

  /** Scrolls by calling `move`, and takes the outcome as the reader's place. */
  scroll(move) {
    move();
    this.#note();
  }

  /** Makes up for whatever has moved the anchor, and leaves the reader's own scrolling alone. */
  keep = () => {
    if (!this.element) return;
    const row = this.#anchor && this.row(this.#anchor.key);
    if (row && row.offsetTop !== this.#anchor.top) {
      // When the content shrinks, the browser may have pulled the view up already.
      const { scrollTop } = this.isAtBottom ? this.#anchor : this.element;
      this.element.scrollTop = scrollTop + row.offsetTop - this.#anchor.top;
    }
    this.#note();
  };

  #rows() {
    return [...this.element.querySelectorAll("[data-row]")];
  }

  #note() {
    const [rows, { scrollTop }] = [this.#rows(), this.element];
    const index = rows.findIndex((row) => row.offsetTop + row.offsetHeight > scrollTop);
    const [key, top] = [rows[index]?.dataset.row, rows[index]?.offsetTop];
    this.#anchor = key && { key, top, scrollTop };
    this.onMove(key ? { key, index, offset: top - scrollTop } : null);
  }
}

/** Give the result's `attach` as the `ref` of a positioned, scrolling element with one child. */
export function useScroller(onMove) {
  const scroller = useMemo(() => new Scroller(), []);
  scroller.onMove = onMove;
  useLayoutEffect(() => {
    const observer = new ResizeObserver(scroller.keep);
    observer.observe(scroller.element.firstElementChild);
    scroller.element.addEventListener("scroll", scroller.keep);
    return () => observer.disconnect();
  }, []);
  return scroller;
}

/** Calls `onNear` when it comes within reach of the view, and again if it still is once `watch` changes. */
export function Edge({ scroller, onNear, watch, children }) {
  const edge = useRef();
  useEffect(() => {
    const options = { root: scroller.element, rootMargin: "600px 0px" };
    const observer = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && onNear(), options);
    observer.observe(edge.current);
    return () => observer.disconnect();
  }, watch);
  return html`<div ref=${edge} class="edge">${children}</div>`;
}
