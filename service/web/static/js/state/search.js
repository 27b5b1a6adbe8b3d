// Turns the search in the address into requests.

import { midnight } from "../format.js";
import { account } from "./account.js";
import { go, refine, search } from "./address.js";
import * as api from "./api.js";
import { Problem } from "./http.js";

const DAY_MS = 86_400_000;
const PERIOD_DAYS = { day: 1, week: 7, month: 30, year: 365 };
const QUERY_BYTES = 8 * 1024;

/** The address uses the API's names for these. It has `started`, `from`, `to` and `once` besides. */
const PASSED_ON = "similarTo status sourceType tool isError modelId tag owner origin parentId".split(" ");
const NEED_WORDS = ["q", "scope", "role", "exclude", "match", "sort"];
const NOT_FILTERS = ["q", "sort", "once"];

// Scripts that are written without spaces have no unfinished last word.
const UNFINISHED_WORD = /^[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Arabic}\p{sc=Hebrew}\d_.-]*[\p{L}\d]{2}$/u;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u;
const MOST_KEYWORDS = 3;

export const hasWords = (search) => Boolean(search.get("q")?.trim());
export const scopeOf = (search) => (account.peek().impersonatedBy ? "titles" : (search.get("scope") ?? "all"));

/** Whether a parameter means anything in this search. One that does not is not sent. */
export function applies(name, search) {
  if (name === "role" && scopeOf(search) === "titles") return false;
  if (name === "scope" && account.peek().impersonatedBy) return false;
  if (NEED_WORDS.includes(name)) return hasWords(search);
  return PASSED_ON.includes(name) || name.startsWith("meta.");
}

/** The filters that are in force, as pairs of name and value. */
export const filtersOf = (search) =>
  [...search].filter(
    ([name]) => ["started", "from", "to"].includes(name) || (applies(name, search) && !NOT_FILTERS.includes(name)),
  );

export const clearFilters = () =>
  go({ search: new URLSearchParams([...search.peek()].filter(([name]) => NOT_FILTERS.includes(name))) });

export function toggleFilter(name, value) {
  const values = search.peek().getAll(name);
  refine({ [name]: values.includes(value) ? values.filter((one) => one !== value) : [...values, value] });
}

/** New words end whatever was asked of the old ones. */
export const setWords = (q, options) => refine({ q, once: null, similarTo: null }, options);

export function withParams(params, changes) {
  const kept = [...params].filter(([name]) => !(name in changes));
  const added = Object.entries(changes).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return new URLSearchParams([...kept, ...added.filter(([, value]) => value != null)]);
}

function period(search) {
  const [days, from, to] = [PERIOD_DAYS[search.get("started")], search.get("from"), search.get("to")];
  if (days) return { startedAfter: Date.now() - days * DAY_MS };
  const [start, end] = [midnight(from), midnight(to)];
  end.setDate(end.getDate() + 1);
  return { startedAfter: isNaN(start) ? null : +start, startedBefore: isNaN(end) ? null : +end };
}

function parameters(search) {
  const given = [...search].filter(([name]) => applies(name, search));
  const words = hasWords(search) && { scope: scopeOf(search), match: search.get("once") ?? search.get("match") };
  return withParams(given, { ...words, ...period(search) });
}

function unfinishedWord(q) {
  const words = q.split(" ").filter((word, index, all) => (word && !word.includes(":")) || index === all.length - 1);
  const mayBe = words.length <= MOST_KEYWORDS && !/["“”\n]/.test(q) && !UNSPACED.test(q);
  return mayBe && UNFINISHED_WORD.test(words.at(-1)) ? words.at(-1) : null;
}

/**
 * Returns the first `page`, the `params` that select its set, and the `prefix` if the last word was taken as one.
 *
 * The words are searched as typed, so the page agrees with the API and the command line. Only when they are not all
 * found is the last one taken to be unfinished, which is a likelier reading than a typo.
 */
export async function firstPage(search, options, signal) {
  const q = search.get("q") ?? "";
  if (new Blob([q]).size > QUERY_BYTES) throw new Problem("A search holds at most 8 KB. Keep its most telling lines.");
  const ask = async (params) => ({ params, page: await api.sessions(withParams(params, options), signal) });
  const typed = await ask(parameters(search));
  const isFound = typed.page.total > 0 && typed.page.matchMode === "all";
  const prefix = !isFound && !typed.params.has("match") && unfinishedWord(q);
  if (!prefix) return typed;
  const completed = await ask(withParams(typed.params, { q: `${q}*`, match: "all" }));
  return completed.page.total > 0 ? { ...completed, prefix } : typed;
}

/** The parameters that select exactly the sessions of an answer, for a call that would not widen by itself. */
export function sameSet({ params, page }) {
  const match = params.has("q") ? (page.matchMode === "fuzzy" ? "auto" : page.matchMode) : null;
  return withParams(params, { match, sort: null });
}

/** The parameters that find an answer's words in one session, spelled as the search found them. */
export function matchParams({ params, page }) {
  const used = new Map();
  for (const one of page.corrections ?? []) {
    const typed = one.typed.toLowerCase();
    used.set(typed, [...(used.get(typed) ?? [one.typed]), one.used]);
  }
  const q = (params.get("q") ?? "").replace(/[^\s?!,]+/g, (word) => used.get(word.toLowerCase())?.join(" OR ") ?? word);
  const narrowing = [...params].filter(([name]) => ["role", "tool", "isError"].includes(name));
  return q || narrowing.length ? String(new URLSearchParams([["q", q], ...narrowing])) : "";
}
