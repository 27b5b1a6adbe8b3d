// All that is known about a session, and the editor of its metadata.

import { useState } from "preact/hooks";

import { capitalized, listed, moment, number } from "../format.js";
import { refine } from "../state/address.js";
import * as api from "../state/api.js";
import { Problem } from "../state/http.js";
import { Button, html, Tool } from "./controls.js";
import { Dialog, openDialog } from "./overlays.js";

const METADATA = { keys: 32, keyLength: 64, valueLength: 1000 };

const json = (value) =>
  Object.keys(value ?? {}).length > 0 && html`<pre class="plain">${JSON.stringify(value, null, 2)}</pre>`;

function filter(name, value) {
  const onClick = ({ target }) => {
    target.closest("dialog").close();
    refine({ [name]: value });
  };
  return value && html`<${Button} kind="link" title="Filter by this" onClick=${onClick}><bdi>${value}</bdi><//>`;
}

const table = (pairs) =>
  html`<dl class="facts">${pairs.map(([name, value]) => value && html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;

export function Details({ transcript }) {
  if (!transcript.head.value) return null;
  const { session, context, permissions } = transcript.head.value;
  const amount = (value) => value != null && number(value);
  const facts = {
    Title: session.title,
    Owner: filter("owner", session.owner),
    Readers: listed(session.readers ?? []),
    Source: capitalized(session.sourceType),
    Origin: filter("origin", session.origin),
    Model: filter("modelId", session.modelId),
    Started: moment(session.startedAt),
    "Last activity": moment(session.lastActivityAt),
    "Tool calls": amount(session.cumulativeToolCallCount),
    "Input tokens": amount(session.cumulativeInputTokens),
    "Output tokens": amount(session.cumulativeOutputTokens),
    Locked: session.lockReason,
    Id: html`<code>${session.id}</code>`,
    "Source's id": html`<code>${session.chatSessionId}</code>`,
    Parent: json(session.parentRef),
    Context: json(context),
  };
  const metadata = Object.entries(session.metadata ?? {});
  const edit = () => openDialog(EditMetadata, { transcript, metadata });
  return html`<${Dialog} title="Session details">
    ${table(Object.entries(facts))}
    ${metadata.length > 0 &&
      html`<h3>Metadata</h3>${table(metadata.map(([key, value]) => [key, filter(`meta.${key}`, value) || "—"]))}`}
    ${permissions.change && html`<p><${Button} kind="link" onClick=${edit}>Edit metadata<//></p>`}
  <//>`;
}

function EditMetadata({ transcript, metadata }) {
  const [pairs, setPairs] = useState(metadata.length ? metadata : [["", ""]]);
  const submit = () => {
    const given = pairs.filter((pair) => pair.some(Boolean));
    for (const [index, [key]] of given.entries()) {
      if (!/^[\p{L}\p{N}_./-]+$/u.test(key)) throw new Problem("Each key needs letters or digits, and may have _ - . /");
      if (given.findIndex(([other]) => other === key) < index) throw new Problem(`The key “${key}” is there twice.`);
    }
    return transcript.change(api.patch(transcript.id, { metadata: Object.fromEntries(given) }));
  };
  const row = (pair, index) => {
    const input = (side, label, length) =>
      html`<input aria-label=${label} placeholder=${label} value=${pair[side]} maxlength=${length} autocapitalize="off"
        onInput=${({ target }) => setPairs(pairs.with(index, pair.with(side, target.value)))} />`;
    return html`<div class="pair">
      ${input(0, "Key", METADATA.keyLength)}${input(1, "Value", METADATA.valueLength)}
      <${Tool} icon="close" label="Remove this pair" onClick=${() => setPairs(pairs.toSpliced(index, 1))} />
    </div>`;
  };
  return html`<${Dialog} title="Edit metadata" confirm="Save" submit=${submit}>
    ${pairs.map(row)}
    ${pairs.length < METADATA.keys &&
      html`<p><${Button} kind="link" onClick=${() => setPairs([...pairs, ["", ""]])}>Add a pair<//></p>`}
  <//>`;
}
