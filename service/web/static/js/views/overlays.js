// Dialogs and toasts. One of each is shown at a time.

import { signal } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { explain, overdue } from "../state/http.js";
import { Button, html } from "./controls.js";

const TOAST_MS = 6000;

const shownDialog = signal(null);
const shownToast = signal(null);

export const openDialog = (component, props) => (shownDialog.value = html`<${component} key=${{}} ...${props} />`);

export function toast(text, action) {
  const shown = (shownToast.value = { text, action });
  setTimeout(() => shownToast.value === shown && (shownToast.value = null), TOAST_MS);
}

/** Runs what a button does, where there is no dialog to show its failure. */
export const attempt = (work) => work().catch((error) => toast(explain(error)));

export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`${what} copied.`);
  } catch {
    toast("The browser allows no copying here. Select the text instead.");
  }
}

export function Overlays() {
  const { text, action } = shownToast.value ?? {};
  return html`${shownDialog.value}
    <div id="toasts" role="status">
      ${overdue.value > 0 && html`<p class="toast overdue">The server is slow to answer. Still waiting…</p>`}
      ${text && html`<p class="toast" onClick=${() => (shownToast.value = null)}>${text}${action}</p>`}
    </div>`;
}

/**
 * `submit(fields, report, signal)` gets the form's data, and may `report` its progress. If it fails, the dialog stays
 * open with the reason and with what was typed. Closing the dialog aborts `signal`. Without `confirm` it only informs.
 */
export function Dialog({ title, confirm, danger, submit, onCancel, children }) {
  const dialog = useRef();
  const [requests] = useState(() => new AbortController());
  const [{ busy, progress, problem }, setStatus] = useState({});
  useLayoutEffect(() => dialog.current.showModal(), []);

  async function onSubmit(event) {
    event.preventDefault();
    if (busy || !submit) return;
    setStatus({ busy: true });
    try {
      await submit(new FormData(event.target), (progress) => setStatus({ busy: true, progress }), requests.signal);
      dialog.current?.close("confirmed");
    } catch (error) {
      if (!requests.signal.aborted) setStatus({ problem: explain(error) });
    }
  }

  function onClose({ target }) {
    requests.abort();
    if (target.returnValue !== "confirmed") onCancel?.();
    shownDialog.value = null;
  }

  return html`<dialog ref=${dialog} aria-label=${title} closedby=${confirm ? null : "any"} onClose=${onClose}>
    <form onSubmit=${onSubmit}>
      <h2 tabindex=${confirm ? null : -1} autofocus=${!confirm}>${title}</h2>
      ${children}
      ${progress && html`<p class="hint" role="status">${progress}</p>`}
      ${problem && html`<p class="problem" role="alert">${problem}</p>`}
      <footer>
        <${Button} autofocus=${danger} onClick=${() => dialog.current.close()}>${confirm ? "Cancel" : "Close"}<//>
        ${confirm && html`<button class="button ${danger ? "danger" : "primary"}" disabled=${busy}>${confirm}</button>`}
      </footer>
    </form>
  </dialog>`;
}
