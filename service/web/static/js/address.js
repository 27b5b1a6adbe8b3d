// The URL is the page's whole state: the path names the open session, and the parameters hold the rest.

/** Each is also the name of a control of the search form. */
export const FILTERS = ["scope", "role", "sourceType", "status", "started", "from", "to", "exclude", "owner", "match"];
export const SEARCH_FIELDS = ["q", "sort", ...FILTERS];

const listeners = [];

/** Returns `{search, session}`. The session is null, or `{id, project, position, marks}`. */
export function current() {
  const params = new URLSearchParams(location.search);
  const search = Object.fromEntries(SEARCH_FIELDS.map((name) => [name, params.get(name) ?? ""]));
  const id = location.pathname.match(/^\/sessions\/([^/]+)$/)?.[1];
  const position = Number(params.get("position"));
  const session = {
    id,
    project: params.get("project"),
    position: Number.isInteger(position) && position > 0 ? position : null,
    marks: params.getAll("mark"),
  };
  return { search, session: id ? session : null };
}

export function href({ search = {}, session }) {
  const pairs = [
    ["project", session?.project],
    ["position", session?.position],
    ...Object.entries(search),
    ...(session?.marks ?? []).map((word) => ["mark", word]),
  ];
  const params = new URLSearchParams(pairs.filter(([, value]) => value));
  return (session ? `/sessions/${session.id}` : "/") + (params.size ? `?${params}` : "");
}

/** Changes part of the state. `replace` leaves no step for the Back button. */
export function go(change, { replace = false } = {}) {
  const url = href({ ...current(), ...change });
  if (url !== location.pathname + location.search) history[replace ? "replaceState" : "pushState"](null, "", url);
  announce();
}

export const refine = (fields, options) => go({ search: { ...current().search, ...fields } }, options);
export const clearFilters = () => refine(Object.fromEntries(FILTERS.map((name) => [name, ""])));
export const isFiltered = (search) => FILTERS.some((name) => search[name]);

/** Calls `listener` with one part of the state, now and whenever that part changes. */
export function watch(part, listener) {
  let seen;
  const check = () => {
    const value = current()[part];
    if (seen === JSON.stringify(value)) return;
    seen = JSON.stringify(value);
    listener(value);
  };
  listeners.push(check);
  check();
}

function announce() {
  for (const listener of listeners) listener();
}

addEventListener("popstate", announce);
