// What a member can do to a session. `changed` is called with the sequence of each change.

import * as address from "./address.js";
import { button, h, tool } from "./dom.js";
import { ask, toast } from "./feedback.js";
import { capitalized, count, moment, titleOf } from "./format.js";

const TITLE_LENGTH = 1000;

function rename(session, patch) {
  const input = h("input", {
    name: "title",
    value: session.title,
    maxlength: TITLE_LENGTH,
    autocomplete: "off",
    dir: "auto",
  });
  const hint = h("p", { class: "hint" }, "Without a title, a session goes by its opening message.");
  const submit = () => patch({ title: input.value.trim() || null });
  ask({
    title: "Rename session",
    body: [h("label", { class: "field" }, "Title", input), hint],
    confirm: "Save",
    submit,
  });
  input.select();
}

function share(session, patch) {
  const readers = h(
    "textarea",
    { name: "readers", rows: 3, autocapitalize: "off" },
    (session.readers ?? []).join("\n"),
  );
  const field = h(
    "label",
    { class: "field", hidden: session.visibility !== "private" },
    "Readers, one member a line",
    readers,
  );
  const choice = (value, label, hint) => {
    const onchange = () => (field.hidden = value !== "private");
    const radio = h("input", {
      type: "radio",
      name: "visibility",
      value,
      checked: session.visibility === value,
      onchange,
    });
    return h(
      "label",
      { class: "choice" },
      radio,
      h("span", null, h("strong", null, label), h("span", { class: "hint" }, hint)),
    );
  };
  const submit = ({ visibility }) => {
    const names = readers.value
      .split("\n")
      .map((name) => name.trim())
      .filter(Boolean);
    return patch({ visibility: visibility.value, readers: visibility.value === "private" ? names : [] });
  };
  const body = [
    choice("private", "Private", "The owner, and any readers named below"),
    choice("project", "Whole project", `Every member of ${session.projectId}`),
    field,
    h("p", { class: "hint" }, "Notes are never shared."),
  ];
  ask({ title: "Who can read this session?", body, confirm: "Save", submit });
}

async function setStatus(status, patch, { undoable = true } = {}) {
  try {
    await patch({ status });
    const undo = () => setStatus(status === "archived" ? "active" : "archived", patch, { undoable: false });
    toast(status === "archived" ? "Session archived." : "Session restored.", undoable && button("Undo", undo, "link"));
  } catch (error) {
    toast(error.message);
  }
}

function remove(session, api, changed) {
  const text = `Its ${count(session.messageCount, "message")} and all notes on it will be erased. This cannot be undone.`;
  const submit = async () => {
    const { sequence } = await api.delete(session.id);
    address.go({ session: null }, { replace: true });
    changed(sequence);
    toast("Session deleted.");
  };
  const body = [h("p", { class: "quoted", dir: "auto" }, titleOf(session)), h("p", null, text)];
  ask({ title: "Delete this session?", body, confirm: "Delete", danger: true, submit });
}

function details({ session, context }) {
  const json = (value) =>
    value && Object.keys(value).length > 0 && h("pre", { class: "plain" }, JSON.stringify(value, null, 2));
  const facts = {
    Title: session.title,
    Owner: session.owner,
    Readers: session.readers?.join(", "),
    Source: capitalized(session.sourceType),
    Origin: session.origin,
    Model: session.modelId,
    Started: moment(session.startedAt),
    "Last activity": moment(session.lastActivityAt),
    "Tool calls": session.cumulativeToolCallCount?.toLocaleString(),
    "Input tokens": session.cumulativeInputTokens?.toLocaleString(),
    "Output tokens": session.cumulativeOutputTokens?.toLocaleString(),
    Locked: session.lockReason,
    Id: h("code", null, session.id),
    "Source's id": h("code", null, session.chatSessionId),
    Parent: json(session.parentRef),
    Context: json(context),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) =>
    value ? [h("dt", null, name), h("dd", null, value)] : [],
  );
  ask({ title: "Session details", body: h("dl", { class: "facts" }, rows) });
}

/** The buttons for what the key may do. `latest` returns the newest page read, so that a dialog opens on present values. */
export function actionButtons(api, latest, changed) {
  const { session, permissions } = latest();
  const patch = async (fields) => changed((await api.patch(session.id, fields)).sequence);
  const [archiveLabel, otherStatus] = session.status === "archived" ? ["Restore", "active"] : ["Archive", "archived"];
  return [
    tool("details", "Details", () => details(latest()), "i"),
    permissions.change && tool("rename", "Rename", () => rename(latest().session, patch), "r"),
    permissions.share && session.visibility && tool("share", "Share", () => share(latest().session, patch), "s"),
    permissions.change && tool("archive", archiveLabel, () => setStatus(otherStatus, patch), "e"),
    permissions.change && tool("delete", "Delete", () => remove(latest().session, api, changed), "#"),
  ];
}
