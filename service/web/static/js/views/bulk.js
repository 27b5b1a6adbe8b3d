// Tagging, sharing and exporting a whole result.

import { useState } from "preact/hooks";

import { count, number, titleOf } from "../format.js";
import * as api from "../state/api.js";
import { changeAll, exportAll, listIds } from "../state/bulk.js";
import { explain, Problem } from "../state/http.js";
import * as results from "../state/results.js";
import { sameSet, withParams } from "../state/search.js";
import { Button, html, Icon, Menu, useLoaded } from "./controls.js";
import { audienceOf, Choice, TagField, tagIn, useAudience } from "./fields.js";
import { Dialog, openDialog, toast } from "./overlays.js";

const SAMPLE = 3;

export function BulkMenu({ disabled }) {
  const item = (label, dialog) =>
    html`<${Button} kind="" onClick=${() => openDialog(dialog, { answer: results.answer.value })}>${label}<//>`;
  return html`<${Menu} class="icon-button" aria-label="All results" title="Tag, share or export all results"
    disabled=${disabled} opener=${html`<${Icon} name="more" />`}>
    ${item("Tag all…", TagAll)}${item("Share all…", ShareAll)}${item("Export all…", ExportAll)}
  <//>`;
}

/** Shows how many sessions are meant, and some of them. Loose matches are left out unless they are asked for. */
function BulkDialog({ answer, verb, work, children }) {
  const isLoose = ["any", "fuzzy"].includes(answer.page.matchMode);
  const [takesLoose, setTakesLoose] = useState(answer.params.get("match") === "any");
  const params = withParams(sameSet(answer), isLoose && !takesLoose ? { match: "all" } : {});
  const { value: meant, error } = useLoaded(
    async (signal) => {
      const page = await api.sessions(withParams(params, { limit: SAMPLE }), signal);
      return { ...page, total: page.total ?? (await api.counts(withParams(params, { by: "sourceType" }), signal)).total };
    },
    [takesLoose],
  );
  const submit = async (fields, report, signal) => {
    if (!meant?.total) throw new Problem(meant ? "There are no such sessions." : "The sessions are not counted yet.");
    await work(fields, () => listIds(params, report, signal), report, signal);
  };
  const title = `${verb} ${meant ? count(meant.total, "session") : "sessions"}`;
  return html`<${Dialog} title=${title} confirm=${verb} submit=${submit}>
    <ul class="sample">
      ${meant?.items.map((item) => html`<li dir="auto">${titleOf(item)}</li>`)}
      ${meant?.total > SAMPLE && html`<li>and ${number(meant.total - SAMPLE)} more</li>`}
    </ul>
    ${error && html`<p class="problem">${explain(error)}</p>`}
    ${isLoose &&
      html`<${Choice} type="checkbox" label="Include loose matches" checked=${takesLoose}
        hint="Otherwise only sessions with all the words as typed" onInput=${() => setTakesLoose(!takesLoose)} />`}
    ${children}
  <//>`;
}

/** `describe` words the outcome, given the sessions that were changed. */
async function change(fields, describe, list, report, signal) {
  const ids = await list();
  let outcome;
  try {
    outcome = await changeAll(ids, fields, report, signal);
  } finally {
    results.refresh({ minSequence: outcome?.sequence });
  }
  const { changed, skipped } = outcome;
  const unchanged = ids.length - changed - skipped.length;
  const sentences = [
    describe(count(changed, "session")),
    unchanged > 0 && `${number(unchanged)} needed no change.`,
    skipped.length > 0 && `${number(skipped.length)} could not be changed: ${skipped[0].message}`,
  ];
  toast(sentences.filter(Boolean).join(" "));
}

function TagAll({ answer }) {
  const work = (fields, ...rest) => {
    const tag = tagIn(fields);
    return fields.has("remove")
      ? change({ removeTags: [tag] }, (sessions) => `Took “${tag}” off ${sessions}.`, ...rest)
      : change({ addTags: [tag] }, (sessions) => `Tagged ${sessions} “${tag}”.`, ...rest);
  };
  return html`<${BulkDialog} answer=${answer} verb="Tag" work=${work}>
    <${TagField} /><${Choice} type="checkbox" name="remove" label="Take this tag off instead" />
  <//>`;
}

function ShareAll({ answer }) {
  const audience = useAudience({ visibility: "private", privately: "Besides those who can read each one now" });
  const work = (_, ...rest) => {
    const chosen = audience.read();
    if (chosen.visibility === "private" && !chosen.readers.length) throw new Problem("Pick a member to share with.");
    const fields = chosen.visibility === "project" ? { visibility: "project" } : { addReaders: chosen.readers };
    return change(fields, (sessions) => `Shared ${sessions} with ${audienceOf(chosen)}.`, ...rest);
  };
  return html`<${BulkDialog} answer=${answer} verb="Share" work=${work}>${audience.field}<//>`;
}

function ExportAll({ answer }) {
  const work = async (_, list, report, signal) => {
    const ids = await list();
    const lines = await exportAll(ids, report, signal);
    const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
    Object.assign(document.createElement("a"), { href, download: "backscroll-sessions.jsonl" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    const gone = lines.length < ids.length ? ` ${number(ids.length - lines.length)} more became unreadable meanwhile.` : "";
    toast(`Exported ${count(lines.length, "session")}.${gone}`);
  };
  return html`<${BulkDialog} answer=${answer} verb="Export" work=${work}>
    <p class="hint">A file of JSON Lines that <code>backscroll import</code> reads. Notes are not exported.</p>
  <//>`;
}
