// Redacting a selection, or a whole message.

import { useEffect, useState } from "preact/hooks";

import { count } from "../format.js";
import * as api from "../state/api.js";
import { Button, html, Icon } from "./controls.js";
import { CodePoints } from "./marks.js";
import { Dialog, openDialog, toast } from "./overlays.js";

/** The offset in its message of one end of a selection, which `leaf` holds or lies wholly within. */
function offsetIn(leaf, container, offset, isEnd) {
  const before = new Range();
  before.selectNodeContents(leaf);
  if (leaf.contains(container)) before.setEnd(container, offset);
  else if (!isEnd) before.collapse(true);
  return Number(leaf.dataset.start) + [...before.toString()].length;
}

/** The selection as it was sent, with any markup that is not shown. It must lie in one message or note. */
function selectedText(events) {
  const selection = getSelection();
  if (selection.isCollapsed) return "";
  const range = selection.getRangeAt(0);
  const common = range.commonAncestorContainer;
  const scope = (common.closest ? common : common.parentElement)?.closest(".event, .transcript");
  const leaves = [...(scope?.querySelectorAll("[data-start]") ?? [])].filter((leaf) => range.intersectsNode(leaf));
  const rows = new Set(leaves.map((leaf) => leaf.closest(".event").dataset.row));
  const event = rows.size === 1 && events.find(({ id }) => rows.has(id));
  if (!event) return "";
  const start = offsetIn(leaves[0], range.startContainer, range.startOffset, false);
  const end = offsetIn(leaves.at(-1), range.endContainer, range.endOffset, true);
  return new CodePoints(event.content ?? event.note).slice(start, end).trim();
}

export function RedactSelection({ transcript }) {
  const [text, setText] = useState("");
  useEffect(() => {
    const update = () => setText(selectedText(transcript.events.value));
    document.addEventListener("selectionchange", update);
    return () => document.removeEventListener("selectionchange", update);
  }, []);
  if (!text) return null;
  const keepSelection = (event) => event.preventDefault();
  return html`<${Button} onMouseDown=${keepSelection} onClick=${() => openDialog(Redact, { transcript, text })}>
    <${Icon} name="redact" />Redact selection
  <//>`;
}

export function Redact({ transcript, text, position }) {
  const submit = async () => {
    const { replaced } = await transcript.change(api.redact(transcript.id, text ? { text } : { position }));
    getSelection().removeAllRanges();
    toast(replaced ? `Redacted in ${count(replaced, "place")}.` : "That text is not in the session.");
  };
  return html`<${Dialog} title=${text ? "Redact this text?" : `Redact message ${position}?`} confirm="Redact" danger submit=${submit}>
    ${text && html`<p class="plain excerpt">${text}</p>`}
    <p>
      ${text ? "Wherever it stands in this session, it" : "The whole message"} becomes <code>[redacted]</code>, for everyone. This cannot be undone.
    </p>
  <//>`;
}
