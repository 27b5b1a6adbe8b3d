// The small parts that all views share. Strings always become text nodes, never markup.

import htm from "htm";
import { h } from "preact";
import { useEffect, useId, useState } from "preact/hooks";

import { moment } from "../format.js";
import { explain } from "../state/http.js";

export const html = htm.bind(h);

export const Icon = ({ name }) => html`<svg class="icon" aria-hidden="true"><use href="#i-${name}" /></svg>`;

export const Button = ({ kind = "button", ...rest }) => html`<button type="button" class=${kind} ...${rest} />`;

/** A button with an icon for a face. Pressing its `shortcut` clicks it: see keyboard.js. */
export function Tool({ icon, label, shortcut, ...rest }) {
  const title = shortcut ? `${label} (${shortcut})` : label;
  return html`<${Button} kind="icon-button" aria-label=${label} title=${title} data-key=${shortcut} ...${rest}>
    <${Icon} name=${icon} />
  <//>`;
}

export function Menu({ opener, children, ...rest }) {
  const id = useId();
  const place = ({ target, newState }) => {
    if (newState !== "open") return;
    const { bottom, right } = target.previousElementSibling.getBoundingClientRect();
    Object.assign(target.style, { top: `${bottom + 4}px`, right: `${innerWidth - right}px` });
  };
  const close = ({ target, currentTarget }) => target.closest("button") && currentTarget.hidePopover();
  return html`<button type="button" popovertarget=${id} ...${rest}>${opener}</button>
    <div id=${id} class="menu" popover="auto" onbeforetoggle=${place} onClick=${close}>${children}</div>`;
}

export const Time = ({ at, format }) =>
  html`<time datetime=${new Date(at).toISOString()} title=${moment(at)}>${format(at)}</time>`;

export const Notice = ({ kind = "", role, action, children }) =>
  html`<p class="notice ${kind}" role=${role}><span>${children}</span>${action}</p>`;

/** Stands in for content: there is none, or it could not be had. */
export const State = ({ heading, role, actions, children }) =>
  html`<div class="state" role=${role}>
    <h2>${heading}</h2>
    <p>${children}</p>
    <div class="actions">${actions}</div>
  </div>`;

export const Failure = ({ heading, error, retry, children }) =>
  html`<${State} heading=${heading} role="alert" actions=${[html`<${Button} onClick=${retry}>Try again<//>`, children]}>
    ${explain(error)}
  <//>`;

export const Placeholders = ({ rows }) =>
  html`<div class="placeholders" role="status" aria-label="Loading">
    ${Array.from({ length: rows }, () => html`<div />`)}
  </div>`;

/** Wraps a link's handler, so that a click that asks for a new tab is left to the browser. */
export const onPlainClick = (handle) => (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  handle();
};

/** Returns `{value}` or `{error}` from `load(signal)`, or `{}` while the load for these inputs is under way. */
export function useLoaded(load, inputs) {
  const [outcome, setOutcome] = useState({ inputs: [] });
  useEffect(() => {
    const requests = new AbortController();
    const settle = (result) => requests.signal.aborted || setOutcome({ ...result, inputs });
    Promise.resolve(load(requests.signal)).then(
      (value) => settle({ value }),
      (error) => settle({ error }),
    );
    return () => requests.abort();
  }, inputs);
  return inputs.every((input, index) => input === outcome.inputs[index]) ? outcome : {};
}
