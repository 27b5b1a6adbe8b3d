// The box for a private note.

import { h, icon } from "./dom.js";

/** Unsent text by session, so that looking at another result loses nothing. */
const drafts = new Map();

// crypto.randomUUID is missing from pages served over plain HTTP.
const newRequestId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function noteForm(api, sessionId, onSaved) {
  // A retry of the same text repeats its id, so a lost answer cannot record the note twice.
  let request = null;

  async function onsubmit(event) {
    event.preventDefault();
    if (!box.value.trim() || box.readOnly) return;
    if (request?.note !== box.value) request = { note: box.value, clientRequestId: newRequestId() };
    box.readOnly = true;
    try {
      await api.note(sessionId, request);
      box.value = problem.textContent = "";
      request = null;
      drafts.delete(sessionId);
      onSaved();
    } catch (error) {
      problem.textContent = `The note ${error.status ? "was not" : "may not have been"} saved. ${error.message}`;
    }
    box.readOnly = false;
  }

  function onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
  }

  const oninput = () => drafts.set(sessionId, box.value);
  const attributes = {
    rows: 1,
    "aria-label": "Private note",
    placeholder: "Add a private note",
    dir: "auto",
    onkeydown,
    oninput,
  };
  const box = h("textarea", attributes, drafts.get(sessionId));
  const problem = h("p", { class: "problem", role: "alert" });
  const row = h(
    "div",
    null,
    h("label", { "data-key": "c" }, icon("lock"), box),
    h("button", { class: "button primary" }, "Add note"),
  );
  return h("form", { class: "note-form", onsubmit }, problem, row);
}
