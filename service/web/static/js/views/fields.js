// The fields that the dialogs for one session and for many have in common.

import { useState } from "preact/hooks";

import { listed } from "../format.js";
import { account } from "../state/account.js";
import * as api from "../state/api.js";
import { knownValues } from "../state/completion.js";
import { explain, Problem } from "../state/http.js";
import { html, useLoaded } from "./controls.js";

const TAG_LENGTH = 100;

export const Choice = ({ label, hint, type = "radio", ...rest }) =>
  html`<label class="choice">
    <input type=${type} ...${rest} />
    <span><bdi>${label}</bdi>${hint && html`<span class="hint">${hint}</span>`}</span>
  </label>`;

export function TagField() {
  const { value: known = [] } = useLoaded((signal) => knownValues({ by: "tag" }, "", signal), []);
  return html`<label class="field">
      Tag<input name="tag" required autofocus list="known-tags" maxlength=${TAG_LENGTH} autocomplete="off" dir="auto" />
    </label>
    <datalist id="known-tags">${known.map(({ value }) => html`<option value=${value} />`)}</datalist>`;
}

export function tagIn(fields) {
  const tag = fields.get("tag").trim();
  if (/^\.*$|\*$/.test(tag)) throw new Problem("A tag needs more than dots and spaces, and cannot end in *.");
  return tag;
}

const namesIn = (typed) => typed.split(/[,;]/).flatMap((name) => name.trim().replace(/^@/, "") || []);

/**
 * Who may read: the whole project, or members picked from a list. Returns the `field` to show, and `read`, which gives
 * `{visibility, readers}` or throws. Names that were typed and not picked count too, so that none is silently dropped.
 */
export function useAudience({ visibility: initially, readers: present = [], owner, privately }) {
  const [visibility, setVisibility] = useState(initially);
  const [picked, setPicked] = useState(present);
  const [typed, setTyped] = useState("");
  const { value, error } = useLoaded(api.members, []);
  const members = [...new Set([...present, ...(value?.items ?? [])])].filter((name) => name !== owner);

  const wanted = namesIn(typed.toLowerCase());
  const fits = (name) => !wanted.length || wanted.some((part) => name.toLowerCase().includes(part));
  const toggle = (name) => {
    setPicked(picked.includes(name) ? picked.filter((one) => one !== name) : [...picked, name]);
    if (wanted.length === 1) setTyped("");
  };
  const memberCalled = (name) => {
    const alike = members.filter((member) => member.toLowerCase() === name.toLowerCase());
    if (alike.includes(name) || alike.length === 1) return alike.includes(name) ? name : alike[0];
    throw new Problem(error ? explain(error) : `There is no other member called “${name}”. Pick one from the list.`);
  };
  const read = () => ({
    visibility,
    readers: visibility === "private" ? [...new Set([...picked, ...namesIn(typed).map(memberCalled)])] : [],
  });

  const option = (value, label, hint) =>
    html`<${Choice} name="visibility" label=${label} hint=${hint} checked=${visibility === value} onInput=${() => setVisibility(value)} />`;
  const member = (name) =>
    html`<${Choice} key=${name} type="checkbox" label=${name} checked=${picked.includes(name)} onInput=${() => toggle(name)} />`;
  const field = html`${option("project", "Whole project", `Every member of ${account.value.projectId}`)}
    ${option("private", "Chosen members", privately)}
    ${visibility === "private" &&
      html`<label class="field">
          Find members<input value=${typed} autocomplete="off" autocapitalize="off" onInput=${({ target }) => setTyped(target.value)} />
        </label>
        <div class="members" role="group" aria-label="Members">
          ${members.filter((name) => picked.includes(name) || fits(name)).map(member)}
          ${error && html`<p class="problem">${explain(error)}</p>`}
          ${value && !members.some(fits) && html`<p class="hint">No other member${wanted.length ? " has that name" : "s yet"}.</p>`}
        </div>`}
    <p class="hint">Notes are never shared.</p>`;
  return { field, read };
}

export const audienceOf = ({ visibility, readers }) => (visibility === "project" ? "the whole project" : listed(readers));
