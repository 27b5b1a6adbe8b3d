// The results: one traversal of the search in the address, or of the feed.

import { batch, computed, effect, signal, untracked } from "@preact/signals";

import { placeIn, rememberPlace, search } from "./address.js";
import * as api from "./api.js";
import { pause } from "./http.js";
import { firstPage, hasWords, matchParams, withParams } from "./search.js";

const PAGE_SIZE = 25;
const LARGEST_PAGE = 200;
/** Long enough to skip the keys of a burst, and too short to be felt. */
const TYPING_PAUSE_MS = 30;
const SLOW_MS = 400;

/** The last search that ended: `{search, params, page, prefix}` with its first page, or `{search, error}`. */
export const answer = signal(null);
export const items = signal([]);
/** Why the next page could not be had. */
export const pagingError = signal(null);
/** The search in the address has gone unanswered for long enough that the old answer would mislead. */
export const isSlow = signal(false);

const cursor = signal(null);
export const hasMore = computed(() => Boolean(cursor.value));
export const isCurrent = computed(() => answer.value?.search === search.value);
/** What to mark in a transcript, as the parameters of `matches`. */
export const sought = computed(() => (answer.value?.page ? matchParams(answer.value) : ""));

let requests = new AbortController();
let running = Promise.resolve();
let isPaging = false;

/** Keeps the results in step with the address, until the function that it returns is called. */
export const follow = () =>
  effect(() => {
    const isTyping = search.value.get("q") !== answer.peek()?.search.get("q");
    untracked(() => refresh({ delay: isTyping ? TYPING_PAUSE_MS : 0 }));
  });

/** Searches afresh, as far as the reader's place. `minSequence` waits for a change to be searchable. */
export function refresh(options = {}) {
  requests.abort();
  requests = new AbortController();
  running = load(search.peek(), options, requests.signal);
  return running;
}

export function refreshFromTop() {
  rememberPlace("results", null);
  return refresh();
}

export const settled = () => running;

async function load(asked, { delay = 0, minSequence }, signal) {
  const timer = setTimeout(() => signal.aborted || (isSlow.value = !isCurrent.peek()), SLOW_MS);
  const wanted = PAGE_SIZE + (placeIn("results")?.index ?? 0);
  let [outcome, rows, next] = [null, [], null];
  isPaging = true;
  try {
    if (delay) await pause(delay, signal);
    const options = { limit: Math.min(wanted, LARGEST_PAGE), minSequence: hasWords(asked) ? minSequence : null };
    outcome = await firstPage(asked, options, signal);
    [rows, next] = [outcome.page.items, outcome.page.nextCursor];
    while (next && rows.length < wanted) {
      const page = await laterPage(outcome, next, Math.min(wanted - rows.length, LARGEST_PAGE), signal);
      [rows, next] = [[...rows, ...page.items], page.nextCursor];
    }
  } catch (error) {
    // If only a later page failed, scrolling asks for it again.
    outcome ??= { error };
  }
  clearTimeout(timer);
  if (signal.aborted) return;
  isPaging = false;
  batch(() => {
    answer.value = { search: asked, ...outcome };
    [items.value, cursor.value, pagingError.value, isSlow.value] = [rows, next, null, false];
  });
}

const laterPage = ({ params }, cursor, limit, signal) => api.sessions(withParams(params, { cursor, limit }), signal);

export async function loadMore() {
  if (isPaging || !cursor.value) return;
  const { signal } = requests;
  [isPaging, pagingError.value] = [true, null];
  try {
    const page = await laterPage(answer.value, cursor.value, PAGE_SIZE, signal);
    batch(() => ([items.value, cursor.value] = [[...items.value, ...page.items], page.nextCursor]));
  } catch (error) {
    if (signal.aborted) return;
    pagingError.value = error;
  }
  isPaging = false;
}

/** Takes a session off the list at once, even if no fresh search can be had. */
export function drop(id) {
  items.value = items.value.filter((item) => item.id !== id);
  refresh();
}
