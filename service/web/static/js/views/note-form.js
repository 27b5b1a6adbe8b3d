// The box for a private note.

import { useState } from "preact/hooks";

import { account } from "../state/account.js";
import * as api from "../state/api.js";
import { explain } from "../state/http.js";
import { Button, html, Icon } from "./controls.js";
import { toast } from "./overlays.js";

const NOTE_LENGTH = 8000;

// crypto.randomUUID is missing from pages served over plain HTTP.
const newRequestId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A session's unsent `text`, and the request that was `sent` without an answer. They outlast a reload. */
function useDraft(sessionId) {
  const name = `backscroll.draft.${account.value.member}.${sessionId}`;
  const [draft, setDraft] = useState(() => JSON.parse(sessionStorage.getItem(name)) ?? { text: "" });
  const save = (draft) => {
    if (draft.text || draft.sent) sessionStorage.setItem(name, JSON.stringify(draft));
    else sessionStorage.removeItem(name);
    setDraft(draft);
  };
  return [draft, save];
}

export function NoteForm({ transcript }) {
  const [{ text, sent }, save] = useDraft(transcript.id);
  const [{ busy, problem }, setStatus] = useState({});

  async function onSubmit(event) {
    event.preventDefault();
    if (busy || !text.trim()) return;
    // The same text repeats its request's id, so a lost answer cannot record the note twice.
    const request = sent?.note === text ? sent : { note: text, clientRequestId: newRequestId() };
    save({ text, sent: request });
    setStatus({ busy: true });
    try {
      await api.note(transcript.id, request);
    } catch (error) {
      const isRefused = error.status >= 400 && error.status < 500;
      return setStatus({ problem: `The note ${isRefused ? "was not" : "may not have been"} saved. ${explain(error)}` });
    }
    save({ text: "" });
    setStatus({});
    transcript.poll();
    toast("Note saved at the end of the session.", html`<${Button} kind="link" onClick=${() => transcript.showEnd()}>Show<//>`);
  }

  const onKeyDown = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && onSubmit(event);
  return html`<form class="note-form" onSubmit=${onSubmit}>
    ${problem && html`<p class="problem" role="alert">${problem}</p>`}
    <div>
      <label data-key="c">
        <${Icon} name="lock" />
        <textarea
          rows="1" value=${text} readOnly=${busy} maxlength=${NOTE_LENGTH} dir="auto"
          aria-label="Private note" placeholder="Add a private note"
          onKeyDown=${onKeyDown} onInput=${({ target }) => save({ text: target.value, sent })}
        />
      </label>
      <button class="button primary">Add note</button>
    </div>
  </form>`;
}
