// The address is the one record of what is searched and what is open. Its history entry adds where the reader was.

import { batch, computed, signal } from "@preact/signals";

const OF_SESSION = ["project", "position"];
/** A longer query goes in the fragment, which no server or proxy sees. */
const LONGEST_IN_QUERY = 2000;
/** Browsers refuse a page that writes its history too often. */
const WRITE_INTERVAL_MS = 150;

const searchText = signal("");
/** The search, as URLSearchParams. Change it with `go` or `refine`. */
export const search = computed(() => new URLSearchParams(searchText.value));
/** The open session as `{id, project, position}`, or null. Each visit makes a new object. */
export const opened = signal(null);

let places = {};
let writeTimer = null;
let isUnwritten = false;

export function href({ search, session }) {
  const params = new URLSearchParams(OF_SESSION.flatMap((name) => (session?.[name] ? [[name, session[name]]] : [])));
  const fragment = new URLSearchParams();
  for (const [name, value] of search ?? [])
    (encodeURIComponent(value).length > LONGEST_IN_QUERY ? fragment : params).append(name, value);
  const path = session ? `/sessions/${session.id}` : "/";
  return path + (params.size ? `?${params}` : "") + (fragment.size ? `#${fragment}` : "");
}

const here = () => href({ search: search.peek(), session: opened.peek() });

/** Changes `search`, `session` or both. `replace` leaves no step for the Back button. */
export function go(change, { replace = false } = {}) {
  const next = { search: search.peek(), session: opened.peek(), ...change };
  const isStep = !replace && href(next) !== here();
  if (isStep && isUnwritten) write();
  if (String(next.search) !== searchText.peek()) places = { ...places, results: null };
  if ("session" in change) places = { ...places, transcript: null };
  if (isStep) history.pushState(places, "", href(next));
  batch(() => {
    searchText.value = String(next.search);
    opened.value = next.session;
  });
  if (!isStep) writeSoon();
}

/** Sets some parameters of the search. A value may be a list, and an empty one removes the parameter. */
export function refine(fields, options) {
  const next = new URLSearchParams(search.peek());
  for (const [name, values] of Object.entries(fields)) {
    next.delete(name);
    for (const value of [values].flat()) if (value) next.append(name, value);
  }
  go({ search: next }, options);
}

/** Where the reader was in the `results` or the `transcript`, for a reload or the Back button. */
export const placeIn = (pane) => places[pane] ?? null;

export function rememberPlace(pane, place) {
  places = { ...places, [pane]: place };
  writeSoon();
}

function write() {
  isUnwritten = false;
  history.replaceState(places, "", here());
}

function writeSoon() {
  if (writeTimer) return void (isUnwritten = true);
  write();
  writeTimer = setTimeout(() => {
    writeTimer = null;
    if (isUnwritten) writeSoon();
  }, WRITE_INTERVAL_MS);
}

function read() {
  const params = new URLSearchParams(`${location.search}&${location.hash.slice(1)}`);
  const id = location.pathname.match(/^\/sessions\/([^/]+)$/)?.[1];
  const position = /^[1-9]\d{0,8}$/.test(params.get("position")) ? Number(params.get("position")) : null;
  const session = id ? { id, project: params.get("project"), position } : null;
  const pairs = [...params].filter(([name, value]) => value && name !== "ticket" && !OF_SESSION.includes(name));
  places = history.state ?? {};
  isUnwritten = false;
  batch(() => {
    searchText.value = String(new URLSearchParams(pairs));
    if (JSON.stringify(session) !== JSON.stringify(opened.peek())) opened.value = session;
  });
}

addEventListener("popstate", read);
addEventListener("beforeunload", () => isUnwritten && write());
read();
