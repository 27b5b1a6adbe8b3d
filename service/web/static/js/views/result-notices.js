// What the results say about themselves: how they matched, or why there are none.

import { useEffect } from "preact/hooks";

import { count, listed, number } from "../format.js";
import { account } from "../state/account.js";
import { refine } from "../state/address.js";
import * as api from "../state/api.js";
import { explain } from "../state/http.js";
import * as results from "../state/results.js";
import { clearFilters, filtersOf, hasWords, scopeOf } from "../state/search.js";
import { Button, html, Notice, State, useLoaded } from "./controls.js";

const EMPTY_POLL_MS = 3000;
const RESTART_REASONS = {
  set_changed: "These results have changed: a session joined or left them while you were reading.",
  generation_changed: "The index was rebuilt while you were reading.",
  cursor_expired: "These results were left open for too long to continue.",
};

const action = (label, onClick, kind) => html`<${Button} kind=${kind} onClick=${() => onClick()}>${label}<//>`;
const byMeaning = (kind) =>
  !account.value.impersonatedBy && action("Search by meaning", () => refine({ once: "meaning" }), kind);

export function Remarks({ answer }) {
  const { page, params } = answer;
  const seeksMeaning = page.matchMode === "meaning" || page.meaning?.used;
  return html`${page.total > 0 && html`<${HowMatched} page=${page} params=${params} />`}
    ${page.hints?.map((hint) => html`<${Notice}>${hint}<//>`)}
    ${seeksMeaning && page.meaning?.pending && html`<${MeaningProgress} answer=${answer} />`}
    ${page.total != null && page.snapshot.pending &&
      html`<${Notice} kind="quiet" action=${action("Refresh", results.refresh, "link")}>
        The newest changes are still being indexed.
      <//>`}`;
}

function HowMatched({ page, params }) {
  const strictly = (label) => action(label, () => refine({ once: "all" }), "link");
  if (page.matchMode === "meaning") {
    const nearest = params.has("similarTo") ? "The most similar sessions" : "The sessions nearest in meaning";
    return html`<${Notice}>${nearest}, whatever their words.<//>`;
  }
  const corrections = (page.corrections ?? []).map(({ typed, used }) => `“${used}” for “${typed}”`);
  const corrected = corrections.length > 0 && `Showing ${listed(corrections)}. `;
  if (page.matchMode === "fuzzy")
    return html`<${Notice} action=${strictly("Require all words as typed")}>
      No exact match. ${corrected || "Typos were allowed."}
    <//>`;
  if (page.matchMode !== "any") return null;
  const { totalWithAll } = page;
  const withAll = totalWithAll ? `${number(totalWithAll)} ${totalWithAll === 1 ? "has" : "have"}` : "None has";
  const next = totalWithAll === 0 ? byMeaning("link") : strictly("Require all words as typed");
  return html`<${Notice} action=${next}>
    ${corrected}These sessions have some of the words. ${totalWithAll != null && `${withAll} them all.`}
  <//>`;
}

function MeaningProgress({ answer }) {
  const { value } = useLoaded(api.meaning, [answer]);
  const covered = value ? `${number(value.embedded)} of ${count(value.total, "session")}` : "some sessions";
  return html`<${Notice} kind="quiet">Search by meaning covers ${covered} so far.<//>`;
}

/** Why a later page failed. A conflict can only be mended by starting again. */
export function PagingProblem({ error }) {
  const isConflict = error.status === 409;
  const remedy = isConflict ? action("Refresh results", results.refresh) : action("Try again", results.loadMore);
  return html`<${Notice} kind="warning" role="alert" action=${remedy}>
    ${RESTART_REASONS[error.details?.reason] ?? explain(error)}
  <//>`;
}

export function NoResults({ search }) {
  const clear = filtersOf(search).length > 0 && action("Clear filters", clearFilters);
  const archive = !search.has("status") && action("Look in the archive", () => refine({ status: "archived" }));
  if (hasWords(search)) {
    const isMeaning = [search.get("once"), search.get("match")].includes("meaning");
    return html`<${State} heading="No sessions match" actions=${[!isMeaning && byMeaning(), clear, archive]}>
      ${scopeOf(search) === "titles" ? "Only titles and opening messages were searched." : "Try fewer or different words."}
    <//>`;
  }
  if (search.has("similarTo"))
    return html`<${State} heading="No similar sessions" actions=${clear}>None is close enough in meaning.<//>`;
  if (!clear) return html`<${Welcome} archive=${archive} />`;
  return html`<${State} heading="No sessions match these filters" actions=${clear}>Loosen one, or clear them all.<//>`;
}

function Welcome({ archive }) {
  useEffect(() => {
    const timer = setTimeout(results.refresh, EMPTY_POLL_MS);
    return () => clearTimeout(timer);
  }, [results.answer.value]);
  const otlp = `OTEL_EXPORTER_OTLP_ENDPOINT=${location.origin}\nOTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20KEY"`;
  return html`<div class="state welcome">
    <h2>No sessions yet</h2>
    <p>Bring conversations in, and they appear here.</p>
    <h3>From the coding agents on your machine</h3>
    <pre>backscroll import</pre>
    <h3>From ChatGPT or Claude.ai exports, logs and other files</h3>
    <pre>backscroll import PATH</pre>
    <h3>From an application with OpenTelemetry</h3>
    <pre>${otlp}</pre>
    <div class="actions">${archive}</div>
  </div>`;
}
