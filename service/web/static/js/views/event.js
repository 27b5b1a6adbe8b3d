// One entry of a transcript: a message, a note, a change of context or a redaction.

import { useState } from "preact/hooks";

import { capitalized, clock, count, listed, number } from "../format.js";
import { account } from "../state/account.js";
import { href } from "../state/address.js";
import { isProse } from "../state/layouts.js";
import { Content } from "./content.js";
import { html, Icon, Time, Tool } from "./controls.js";
import { copy, openDialog } from "./overlays.js";
import { Redact } from "./redaction.js";

const POSITIONS_NAMED = 5;

const Entry = ({ event, kind, icon, header, children }) =>
  html`<article class="event ${kind}" data-row=${event.id} data-position=${event.position}>
    <span class="avatar"><${Icon} name=${icon} /></span>
    <div><header>${header}</header>${children}</div>
  </article>`;

const sent = (event) => html`<${Time} at=${event.at} format=${clock} />`;

/** `tool` is the tool that it calls, and `isAnswer` says that it stands under its call. */
function Message({ event, tool, isAnswer, isTarget, highlights, canRedact, transcript }) {
  const { role, name, position, content, usage, evidence, isError } = event;
  const [asSent, setAsSent] = useState(false);
  const layout = event.layout.value;
  const tokens = (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0);
  const link = () => location.origin + href({ session: { id: transcript.id, project: account.value.projectId, position } });
  const header = html`<strong dir="auto">${isAnswer ? "Result" : (tool ?? (name || capitalized(role)))}</strong>
    ${!isAnswer && (tool || name) && html`<span>${tool ? "Tool call" : capitalized(role)}</span>`}
    ${isError && html`<span class="badge failed">Failed</span>`}
    ${sent(event)}
    ${tokens > 0 && html`<span>${count(tokens, "token")}</span>`}
    <span class="tools">
      <span>#${position}</span>
      ${layout && html`<${Tool} icon="source" label="Show the text as sent" aria-pressed=${asSent} onClick=${() => setAsSent(!asSent)} />`}
      <${Tool} icon="copy" label="Copy the text" onClick=${() => copy(content, "Text")} />
      <${Tool} icon="link" label="Copy a link to message ${position}" onClick=${() => copy(link(), "Link")} />
      ${canRedact &&
        html`<${Tool} icon="redact" label="Redact message ${position}" onClick=${() => openDialog(Redact, { transcript, position })} />`}
    </span>`;
  const kind = [tool ? "call" : role, isAnswer && "answer", isError && "failed", isTarget && "target"];
  const icon = isError ? "error" : isAnswer ? "result" : tool ? "tool" : role;
  // A locator is the source's word and may be anything, so it is not made a link.
  const source = ({ label, locator }) => html`<li><bdi>${label}</bdi> <code>${locator}</code></li>`;
  return html`<${Entry} event=${event} kind=${kind.filter(Boolean).join(" ")} icon=${icon} header=${header}>
    <${Content} text=${content} layout=${asSent ? null : layout} isProse=${isProse(event)} highlights=${highlights}
      isTarget=${isTarget} foldsEarly=${Boolean(tool) || role === "tool" || role === "system"} />
    ${evidence.length > 0 &&
      html`<details><summary>Evidence (${evidence.length})</summary><ul>${evidence.map(source)}</ul></details>`}
  <//>`;
}

function Note({ event }) {
  const header = html`<strong>Private note</strong><span>Only you can see it</span>${sent(event)}`;
  return html`<${Entry} event=${event} kind="note" icon="lock" header=${header}>
    <div class="plain"><span data-start="0">${event.note}</span></div>
  <//>`;
}

const Context = ({ event }) =>
  html`<${Entry} event=${event} kind="context" icon="details" header=${html`<strong>Context</strong>${sent(event)}`}>
    <details>
      <summary>As the source stated it</summary>
      <pre class="plain">${JSON.stringify(event.context, null, 2)}</pre>
    </details>
  <//>`;

function Redaction({ event }) {
  const { positions } = event;
  const named = `message${positions.length > 1 ? "s" : ""} ${listed(positions.map(number))}`;
  const where = positions.length > POSITIONS_NAMED ? count(positions.length, "message") : named;
  const header = html`<strong>Text was redacted</strong>${positions.length > 0 && html`<span>in ${where}</span>`}${sent(event)}`;
  return html`<${Entry} event=${event} kind="context" icon="redact" header=${header} />`;
}

const KINDS = { message: Message, note: Note, context: Context, redaction: Redaction };

/** A kind of event that a later release adds is left out. */
export const Event = (props) => props.event.kind in KINDS && html`<${KINDS[props.event.kind]} ...${props} />`;
