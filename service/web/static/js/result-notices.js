// What the results say about themselves: how they matched, or why there are none.

import * as address from "./address.js";
import { button, h } from "./dom.js";
import { notice, state } from "./feedback.js";
import { hasWords, scopeOf } from "./search.js";

const RESTART_REASONS = {
  set_changed: "These results have changed: a session joined or left them while you were reading.",
  generation_changed: "The index was rebuilt while you were reading.",
  cursor_expired: "These results were left open for too long to continue.",
};

export function matchNotice(page) {
  if (!page.total) return null;
  const strict = button("Require all words as typed", () => address.refine({ match: "all" }), "link");
  if (page.matchMode === "fuzzy") return notice("No exact match, so typos were allowed.", strict);
  if (page.matchMode === "any") return notice("Showing sessions with any of these words.", strict);
  return null;
}

/** What comes and goes with each key. It stands beside the total, where it moves nothing. */
export function aside({ page, prefix }, refresh) {
  if (prefix) return `for “${prefix}…”`;
  return page.scope && page.snapshot.pending && ["Still indexing. ", button("Refresh", refresh, "link")];
}

/** Why a later page failed. A conflict can only be mended by starting again. */
export function pagingNotice(error, { refresh, retry }) {
  const element =
    error.status === 409
      ? notice(RESTART_REASONS[error.details.reason] ?? error.message, button("Refresh results", refresh), "warning")
      : notice(error.message, button("Try again", retry), "warning");
  element.role = "alert";
  return element;
}

export function emptyState(search, identity) {
  const clear = address.isFiltered(search) && button("Clear filters", address.clearFilters);
  const archive = !search.status && button("Look in the archive", () => address.refine({ status: "archived" }));
  if (hasWords(search)) {
    const titles = scopeOf(search, identity) === "titles";
    const advice = titles ? "Only titles and opening messages were searched." : "Try fewer or different words.";
    return state("No sessions match", advice, clear, archive);
  }
  if (clear) return state("No sessions match these filters", "Loosen one, or clear them all.", clear);
  const advice = ["Bring in your chats and agent logs with ", h("code", null, "backscroll import PATH"), "."];
  return state("No sessions yet", advice, archive);
}
