// How the page tells the member something: notices, empty states, toasts and dialogs.

import { button, byId, fill, h } from "./dom.js";

const TOAST_MS = 6000;

export const notice = (text, action, kind = "") => h("p", { class: `notice ${kind}` }, h("span", null, text), action);

export const state = (heading, text, ...actions) =>
  h("div", { class: "state" }, h("h2", null, heading), h("p", null, text), h("div", { class: "actions" }, actions));

export function failure(heading, error, retry) {
  const element = state(heading, error.message, retry && button("Try again", retry));
  element.role = "alert";
  return element;
}

export const placeholders = (number) =>
  h(
    "div",
    { class: "placeholders", role: "status", "aria-label": "Loading" },
    Array.from({ length: number }, () => h("div")),
  );

export function toast(text, action) {
  const element = h("p", { class: "toast", onclick: () => element.remove() }, text, action);
  fill(byId("toasts"), element);
  setTimeout(() => element.remove(), TOAST_MS);
}

export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`${what} copied.`);
  } catch {
    toast("The browser allows no copying here. Select the text instead.");
  }
}

/**
 * Shows a dialog, and resolves to whether it was confirmed. `submit` gets the form's controls; if it fails,
 * the dialog stays open with the reason and with what was typed. Without `confirm` it only informs.
 */
export function ask({ title, body, confirm, danger = false, submit = () => {} }) {
  const problem = h("p", { class: "problem", role: "alert" });
  const cancel = button(confirm ? "Cancel" : "Close", () => dialog.close());
  cancel.autofocus = danger;
  const accept = confirm && h("button", { class: `button ${danger ? "danger" : "primary"}` }, confirm);
  const onsubmit = async (event) => {
    event.preventDefault();
    accept.disabled = true;
    try {
      await submit(form.elements);
      dialog.close("confirmed");
    } catch (error) {
      problem.textContent = error.message;
      accept.disabled = false;
    }
  };
  const form = h("form", { onsubmit }, h("h2", null, title), body, problem, h("footer", null, cancel, accept));
  const dialog = document.body.appendChild(h("dialog", { "aria-label": title, closedby: !confirm && "any" }, form));
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "confirmed");
    }),
  );
}
