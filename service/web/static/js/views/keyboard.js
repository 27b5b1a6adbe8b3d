// Keyboard shortcuts and the focus. A control with `data-key` is its own shortcut, so one that is not offered has none.
// No single key changes a session: people type into a page that they believe to be the search box.

import { go, opened } from "../state/address.js";

const box = () => document.querySelector("#search textarea");
const rows = () => [...document.querySelectorAll(".result")];

/** The id of the result that had the focus last. */
let selectedId = null;
export const select = (id) => (selectedId = id);

const rowAt = (step) => rows()[rows().findIndex((row) => row.dataset.id === selectedId) + step];

export const focusFirstResult = () => rows()[0]?.focus();

/** After a transcript closes, the focus goes back to its result. */
export function returnFocus() {
  if (document.activeElement !== box()) (rowAt(0) ?? box()).focus({ preventScroll: true });
}

function focusBox() {
  // At a phone's width the transcript covers the search box.
  if (!box().checkVisibility()) {
    selectedId = null;
    go({ session: null });
  }
  box().focus();
  box().select();
}

function move(step) {
  if (rowAt(step)) rowAt(step).focus();
  else if (step < 0) focusBox();
}

/** With a transcript open, j and k read on through the results. */
function browse(step) {
  if (!opened.value) return move(step);
  const row = rowAt(step);
  row?.focus();
  row?.click();
}

const ANYWHERE = new Map([
  ["/", focusBox],
  ["j", () => browse(1)],
  ["k", () => browse(-1)],
  ["Escape", () => (opened.value ? go({ session: null }) : focusBox())],
]);
const ARROWS = new Map([
  ["ArrowDown", () => move(1)],
  ["ArrowUp", () => move(-1)],
]);

function actionFor({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey) return key === "k" && !altKey && focusBox;
  if (target.matches("input, textarea, select")) return key === "Escape" && (() => target.blur());
  if (ARROWS.has(key)) return !target.closest("#session") && ARROWS.get(key);
  if (key === "Escape" && document.querySelector(":popover-open")) return null;
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  return ANYWHERE.get(key) ?? (control && (() => control.click()));
}

export function onKey(event) {
  if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
}
