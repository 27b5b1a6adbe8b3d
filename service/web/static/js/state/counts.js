// The counts beside the results. They are asked for after the results, one at a time, so that they delay no search.

import { effect, signal, untracked } from "@preact/signals";

import { account } from "./account.js";
import * as api from "./api.js";
import { pause } from "./http.js";
import { answer, isCurrent } from "./results.js";
import { sameSet, withParams } from "./search.js";

const PAUSE_MS = 200;
const GROUPS = 20;
const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** `by` is what the API groups by, and `filter` the parameter that selects a group. */
export const FACETS = [
  { label: "Tool", by: "tool", filter: "tool" },
  { label: "Model", by: "model", filter: "modelId" },
  { label: "Repository", by: "meta.repo", filter: "meta.repo" },
  { label: "Tag", by: "tag", filter: "tag" },
];

/** `{answer, groups, error}`: the API's counts by each `by`, and the answer whose sessions they count. */
export const counts = signal(null);

export const follow = () =>
  effect(() => {
    const [counted, requests] = [answer.value, new AbortController()];
    if (isCurrent.value) untracked(() => load(counted, requests.signal));
    return () => requests.abort();
  });

async function load(answer, signal) {
  const groups = {};
  try {
    if (answer.page?.items.length) {
      await pause(PAUSE_MS, signal);
      const count = (by, more) =>
        api.counts(withParams(sameSet(answer), { by, limit: GROUPS, timeZone: TIME_ZONE, ...more }), signal);
      groups.day = await count("day");
      for (const { by } of FACETS) groups[by] = await (by === "tool" ? countTools(answer.params, count) : count(by));
    }
    counts.value = { answer, groups };
  } catch (error) {
    if (!signal.aborted) counts.value = { answer, groups: {}, error };
  }
}

/** A tool filter searches only that tool's messages. So with words, a tool counts where its own messages hold them. */
async function countTools(params, count) {
  if (account.peek().impersonatedBy || params.get("scope") === "titles") return null;
  const used = await count("tool");
  if (!params.has("q") || params.has("tool") || !used.groups.length) return used;
  const isNarrowed = /(^|\s)tool:\S/.test(params.get("q"));
  return isNarrowed ? used : count("tool", { tool: used.groups.map((group) => group.value) });
}
