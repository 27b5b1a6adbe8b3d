// What a member can do to a session.

import { useRef, useState } from "preact/hooks";

import { count, titleOf } from "../format.js";
import { go, opened } from "../state/address.js";
import * as api from "../state/api.js";
import * as results from "../state/results.js";
import { Button, html, Tool } from "./controls.js";
import { Details } from "./details.js";
import { audienceOf, TagField, tagIn, useAudience } from "./fields.js";
import { attempt, Dialog, openDialog, toast } from "./overlays.js";

const TITLE_LENGTH = 1000;

const patch = (transcript, fields) => transcript.change(api.patch(transcript.id, fields));

/** The buttons for what the key may do. */
export function Actions({ transcript }) {
  const { session, permissions } = transcript.head.value;
  const opening = (dialog) => () => openDialog(dialog, { transcript, session });
  return html`<div class="toolbar">
    <${Tool} icon="first" label="First message" shortcut="g" onClick=${() => transcript.show({})} />
    <${Tool} icon="latest" label="Latest message" shortcut="G" onClick=${() => transcript.showEnd()} />
    <${Tool} icon="similar" label="Similar sessions" onClick=${() => showSimilar(session)} />
    <${Tool} icon="details" label="Details" shortcut="i" onClick=${opening(Details)} />
    ${permissions.change && html`<${Tool} icon="rename" label="Rename" onClick=${opening(Rename)} />`}
    ${permissions.share && session.visibility && html`<${Tool} icon="share" label="Share" onClick=${opening(Share)} />`}
    ${permissions.change && html`<${Archive} transcript=${transcript} session=${session} />`}
    ${permissions.change && html`<${Tool} icon="delete" label="Delete" onClick=${opening(Delete)} />`}
  </div>`;
}

function showSimilar(session) {
  // At a phone's width the transcript would cover the results.
  const showsBoth = document.getElementById("list").checkVisibility({ visibilityProperty: true });
  go({ search: new URLSearchParams({ similarTo: session.id }), ...(!showsBoth && { session: null }) });
}

function Archive({ transcript, session }) {
  const isBusy = useRef(false);
  const [label, status, done] =
    session.status === "archived" ? ["Restore", "active", "Session restored."] : ["Archive", "archived", "Session archived."];
  const undo = () => attempt(() => patch(transcript, { status: session.status }));
  async function onClick({ detail: clicks }) {
    // The second click of a double click would land on the opposite action.
    if (clicks > 1 || isBusy.current) return;
    isBusy.current = true;
    await attempt(async () => {
      await patch(transcript, { status });
      toast(done, html`<${Button} kind="link" onClick=${undo}>Undo<//>`);
    });
    isBusy.current = false;
  }
  return html`<${Tool} icon="archive" label=${label} onClick=${onClick} />`;
}

function Rename({ transcript, session }) {
  const [title, setTitle] = useState(session.title ?? "");
  const submit = () => patch(transcript, { title: title.trim() || null });
  return html`<${Dialog} title="Rename session" confirm="Save" submit=${submit}>
    <label class="field">
      Title
      <input value=${title} maxlength=${TITLE_LENGTH} autocomplete="off" dir="auto"
        onFocus=${({ target }) => target.select()} onInput=${({ target }) => setTitle(target.value)} />
    </label>
    <p class="hint">Without a title, a session goes by its opening message.</p>
  <//>`;
}

export function AddTag({ transcript }) {
  const submit = (fields) => transcript.change(api.tag(transcript.id, tagIn(fields)));
  return html`<${Dialog} title="Add a tag" confirm="Add" submit=${submit}>
    <${TagField} />
    <p class="hint">Everyone who can read the session sees its tags.</p>
  <//>`;
}

function Share({ transcript, session }) {
  const audience = useAudience({ ...session, privately: "The owner, and any members picked below" });
  const submit = async () => {
    const chosen = audience.read();
    await patch(transcript, chosen);
    toast(audienceOf(chosen) ? `Shared with ${audienceOf(chosen)}.` : "Only the owner can read this session.");
  };
  return html`<${Dialog} title="Who can read this session?" confirm="Save" submit=${submit}>${audience.field}<//>`;
}

function Delete({ session }) {
  const submit = async () => {
    await api.erase(session.id);
    if (opened.value?.id === session.id) go({ session: null }, { replace: true });
    results.drop(session.id);
    toast("Session deleted.");
  };
  return html`<${Dialog} title="Delete this session?" confirm="Delete" danger submit=${submit}>
    <p class="quoted" dir="auto">${titleOf(session)}</p>
    <p>Its ${count(session.messageCount, "message")} and all notes on it will be erased. This cannot be undone.</p>
  <//>`;
}
