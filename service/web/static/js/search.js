// Turns the search in the address into requests.

const DAY_MS = 86_400_000;
const PERIOD_DAYS = { day: 1, week: 7, month: 30, year: 365 };
const QUERY_BYTES = 8 * 1024;
const NEED_WORDS = ["scope", "role", "exclude", "match", "sort"];
// One to three keywords on a line, the last of which ends in two letters or digits.
const MAY_BE_UNFINISHED = /^ *(?:[^\s"“”]+ +){0,2}[^\s"“”]*[\p{L}\p{N}]{2}$/u;

export const hasWords = (search) => search.q.trim() !== "";
export const scopeOf = (search, identity) => (identity.impersonatedBy ? "titles" : search.scope || "transcripts");

/** Whether a field means anything in this search. One that does not is greyed out and not sent. */
export function applies(name, search, identity) {
  if (NEED_WORDS.includes(name) && !hasWords(search)) return false;
  if (name === "scope") return !identity.impersonatedBy;
  if (name === "role") return scopeOf(search, identity) === "transcripts";
  return true;
}

function period({ started, from, to }) {
  if (!started) return {};
  if (started !== "dates") return { startedAfter: Date.now() - PERIOD_DAYS[started] * DAY_MS };
  // With no zone these are read as local times, which is how the page shows them.
  return {
    startedAfter: from && Date.parse(`${from}T00:00`),
    startedBefore: to && Date.parse(`${to}T23:59:59.999`),
  };
}

function parameters(search, identity) {
  const { q, scope, started, from, to, ...rest } = search;
  return {
    ...Object.fromEntries(Object.entries(rest).filter(([name]) => applies(name, search, identity))),
    ...(hasWords(search) && { q, scope: scopeOf(search, identity) }),
    ...period(search),
  };
}

/**
 * Returns the first page, with the parameters that later pages must repeat.
 *
 * The words are searched as typed, so the page agrees with the API and the command line. Only when they are not all
 * found is the last one taken to be unfinished, which is a likelier reading than a typo.
 */
export async function firstPage(api, search, options, signal) {
  if (new Blob([search.q]).size > QUERY_BYTES)
    throw new Error("A search holds at most 8 KB. Keep its most telling lines.");
  const request = async (params) => ({ params, page: await api.sessions({ ...params, ...options }, signal) });
  const typed = await request(parameters(search, api.identity));
  const found = typed.page.total > 0 && typed.page.matchMode === "all";
  if (found || search.match === "any" || !MAY_BE_UNFINISHED.test(search.q)) return typed;
  const completed = await request({ ...typed.params, q: `${search.q}*`, match: "all" });
  return completed.page.total > 0 ? { ...completed, prefix: search.q.split(" ").at(-1) } : typed;
}
