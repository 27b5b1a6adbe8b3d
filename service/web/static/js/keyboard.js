// Keyboard shortcuts. A button with `data-key` is its own shortcut, so an action that is not offered has none.

import * as address from "./address.js";

export function startKeyboard(form, results) {
  const step = (by) => results.move(by) || (by < 0 && form.focus());
  // With a transcript open, j and k read on through the results.
  const browse = (by) => (address.current().session ? results.move(by) && results.openSelected() : step(by));
  const escape = () => (address.current().session ? address.go({ session: null }) : form.focus());
  const anywhere = { "/": form.focus, j: () => browse(1), k: () => browse(-1), Escape: escape };
  const outsideTranscript = { ArrowDown: () => step(1), ArrowUp: () => step(-1) };

  function actionFor({ key, target, ctrlKey, metaKey, altKey }) {
    if (ctrlKey || metaKey || altKey) return key === "k" && !altKey && form.focus;
    if (target.matches("input, textarea, select")) return key === "Escape" && (() => target.blur());
    if (key in outsideTranscript) return !target.closest("#session") && outsideTranscript[key];
    if (key === "Escape" && document.querySelector(":popover-open")) return null;
    const button = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    return anywhere[key] ?? (button && (() => button.click()));
  }

  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
