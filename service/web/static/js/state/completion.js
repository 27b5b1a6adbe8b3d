// What the search box can complete: the names of filters, and their values.

import * as api from "./api.js";

const MOST_SUGGESTIONS = 8;
const MOST_VALUES = 1000;
const AGES = ["1d", "1w", "1mo", "1y"];

/** A filter has a fixed list of `values`, or takes them from a count `by` something, narrowed with `parameter`. */
const FILTERS = {
  role: { hint: "Only these messages", values: ["user", "assistant", "tool", "system"] },
  tool: { hint: "Only a tool's calls and results", by: "tool" },
  is: { hint: "Only failed tool results", values: ["error"] },
  within: { hint: "All words in one message", values: ["message"] },
  without: { hint: "Leave out sessions with a word", values: [] },
  tag: { hint: "Sessions with a tag", by: "tag", parameter: "tag" },
  model: { hint: "Sessions with a model", by: "model", parameter: "modelId" },
  owner: { hint: "A member's sessions", by: "owner", parameter: "owner" },
  origin: { hint: "Sessions from an application", by: "origin", parameter: "origin" },
  repo: { hint: "Sessions in a repository", by: "meta.repo", parameter: "meta.repo" },
  branch: { hint: "Sessions on a branch", by: "meta.branch", parameter: "meta.branch" },
  after: { hint: "Started since a date or an age", values: AGES },
  before: { hint: "Started before a date or an age", values: AGES },
};
const LAST_TOKEN = /(?<=^|\s)([\p{L}\d_./-]+)(?::(?:"([^"]*)|([^\s"]*)))?$/u;

const metadataFilter = (name) => ({ hint: "Metadata", by: name, parameter: name });

/** The token that ends at the caret, as `{start, name, value}`. `value` is undefined before the colon. */
export function tokenAt(text, caret) {
  const isInside = /^\S/.test(text.slice(caret));
  const found = !isInside && !text.includes("\n") && text.slice(0, caret).match(LAST_TOKEN);
  if (!found || text.slice(0, found.index).split('"').length % 2 === 0) return null;
  return { start: found.index, name: found[1], value: found[2] ?? found[3] };
}

/** Returns `{text, hint}` for each completion of a token. `sessions` tell which metadata keys there are. */
export async function suggest({ name, value }, sessions, signal) {
  if (value === undefined) return suggestNames(name, sessions);
  const filter = Object.hasOwn(FILTERS, name) ? FILTERS[name] : /^meta\../.test(name) && metadataFilter(name);
  if (!filter) return [];
  const groups = filter.values?.map((value) => ({ value })) ?? (await knownValues(filter, value, signal));
  return groups
    .filter((group) => group.value?.toLowerCase().includes(value.toLowerCase()) && !/["“„”\n]/.test(group.value))
    .filter((group) => group.value !== value)
    .slice(0, MOST_SUGGESTIONS)
    .map(({ value, count }) => ({ text: `${name}:${/\s/.test(value) ? `"${value}"` : value} `, count }));
}

function suggestNames(typed, sessions) {
  const keys = new Set(sessions.flatMap((session) => Object.keys(session.metadata ?? {})));
  const filters = [...Object.entries(FILTERS), ...[...keys].map((key) => [`meta.${key}`, metadataFilter(key)])];
  return filters
    .filter(([name]) => typed.length > 1 && name.startsWith(typed))
    .slice(0, MOST_SUGGESTIONS)
    .map(([name, { hint }]) => ({ text: `${name}:`, hint }));
}

export async function knownValues({ by, parameter }, prefix, signal) {
  const params = { by, status: "all", limit: MOST_VALUES };
  const { groups, remainder } = await api.counts(params, signal);
  if (!remainder || !prefix || !parameter) return groups;
  return (await api.counts({ ...params, [parameter]: `${prefix}*` }, signal)).groups;
}
