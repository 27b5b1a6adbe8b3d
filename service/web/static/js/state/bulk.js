// Work on a whole result. `report` is called with a sentence on how far the work is.

import { count, number } from "../format.js";
import * as api from "./api.js";
import { withParams } from "./search.js";

const PAGE_SIZE = 200;
const IDS_PER_REQUEST = 1000;
const TRAVERSALS = 3;
const READERS = 4;

// The fields of the native format, which `backscroll import` reads.
const OF_SESSION = `owner title sourceType origin status synthetic lockReason visibility readers startedAt modelId
  parentRef context metadata tags`.split(/\s+/);
const OF_MESSAGE = "name at evidence usage isToolCall isError".split(" ");

/** All ids are listed before anything changes, since a change can restart the traversal. */
export async function listIds(params, report, signal, traversalsLeft = TRAVERSALS) {
  const ids = [];
  let cursor = null;
  try {
    do {
      const page = await api.sessions(withParams(params, { limit: PAGE_SIZE, cursor }), signal);
      ids.push(...page.items.map((item) => item.id));
      cursor = page.nextCursor;
      report(`Listed ${count(ids.length, "session")}…`);
    } while (cursor);
  } catch (error) {
    if (error.status !== 409 || traversalsLeft === 1) throw error;
    return listIds(params, report, signal, traversalsLeft - 1);
  }
  return ids;
}

/** Returns how many sessions were `changed`, those that were `skipped`, and the last `sequence`. */
export async function changeAll(ids, change, report, signal) {
  const outcome = { changed: 0, skipped: [], sequence: null };
  for (let start = 0; start < ids.length; start += IDS_PER_REQUEST) {
    signal.throwIfAborted();
    report(`Changed ${number(start)} of ${number(ids.length)}…`);
    const answer = await api.changeMany({ ids: ids.slice(start, start + IDS_PER_REQUEST), ...change });
    outcome.changed += answer.changed;
    outcome.skipped.push(...answer.skipped);
    outcome.sequence = answer.sequence;
  }
  return outcome;
}

/** Returns a line of the native format for each session that can still be read, as Blobs, which may live on disk. */
export async function exportAll(ids, report, signal) {
  const lines = [];
  for (let start = 0; start < ids.length; start += READERS) {
    report(`Exported ${number(start)} of ${number(ids.length)}…`);
    lines.push(...(await Promise.all(ids.slice(start, start + READERS).map((id) => line(id, signal)))));
  }
  return lines.filter(Boolean);
}

const isStated = (value) => (typeof value === "object" ? value && Object.keys(value).length > 0 : value !== false);
const stated = (names, fields) =>
  Object.fromEntries(names.map((name) => [name, fields[name]]).filter(([, value]) => isStated(value)));

async function line(id, signal) {
  const parts = [];
  let [page, separator] = [null, ""];
  try {
    do {
      page = await api.read(id, { limit: PAGE_SIZE, after: page?.pageNextAfter, through: page?.snapshotThrough }, signal);
      for (const { kind, role, content, ...rest } of page.events) {
        if (kind !== "message") continue;
        parts.push(separator, JSON.stringify({ role, content, ...stated(OF_MESSAGE, rest) }));
        separator = ",";
      }
    } while (page.pageNextAfter);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
  const head = { id: page.session.chatSessionId, ...stated(OF_SESSION, { ...page.session, context: page.context }) };
  return new Blob([JSON.stringify(head).slice(0, -1), ',"messages":[', ...parts, "]}\n"]);
}
