// The list of results: one traversal of a search or of the feed, a page at a time.

import * as address from "./address.js";
import { byId, fill, h, isPlainClick, whenNear } from "./dom.js";
import { failure, placeholders } from "./feedback.js";
import { count } from "./format.js";
import { Marker } from "./marker.js";
import { aside, emptyState, matchNotice, pagingNotice } from "./result-notices.js";
import { destination, resultRow } from "./result.js";
import { firstPage, hasWords } from "./search.js";

const PAGE_SIZE = 25;
const LARGEST_PAGE = 200;

export class Results {
  /** Resolves when the latest search has been shown. */
  settled = Promise.resolve();

  #api;
  #list = byId("results");
  #end = byId("results-end");
  #checkEnd = whenNear(this.#end, byId("scroller"), () => this.#more());
  #requests = new AbortController();
  #search;
  #marker;
  #items = [];
  /** The parameters of the next page; null while it is being fetched, or when there is none. */
  #next = null;
  #selectedId = null;

  constructor(api) {
    this.#api = api;
    fill(this.#end, placeholders(5));
  }

  show(search) {
    this.#search = search;
    this.settled = this.#start({ limit: PAGE_SIZE }, 0);
  }

  /** Searches afresh, keeping the reader's place. */
  refresh(minSequence) {
    const limit = Math.min(LARGEST_PAGE, Math.max(PAGE_SIZE, this.#items.length));
    const waits = hasWords(this.#search) && { minSequence };
    this.settled = this.#start({ limit, ...waits }, byId("scroller").scrollTop);
  }

  select(id) {
    this.#selectedId = id ?? this.#selectedId;
    const openId = address.current().session?.id;
    this.#items.forEach((item, index) => (this.#row(index).ariaCurrent = item.id === openId ? "true" : null));
  }

  /** Moves the focus by some rows, and returns whether there was a row to move to. */
  move(by) {
    const row = this.#row(this.#selectedIndex() + by);
    row?.focus();
    return Boolean(row);
  }

  focusFirst() {
    this.#row(0)?.focus();
  }

  openSelected() {
    this.#row(this.#selectedIndex())?.click();
  }

  #selectedIndex() {
    return this.#items.findIndex((item) => item.id === this.#selectedId);
  }

  #row(index) {
    return this.#list.children[index]?.firstChild;
  }

  async #start(options, scrollTop) {
    this.#requests.abort();
    const { signal } = (this.#requests = new AbortController());
    const search = this.#search;
    this.#next = null;
    // The old rows stay until the new ones arrive, so that typing does not flicker.
    byId("list").ariaBusy = true;
    try {
      const first = await firstPage(this.#api, search, options, signal);
      const { page, params } = first;
      this.#reset(page.scope ? count(page.total, "session") : "Latest sessions");
      this.#marker = new Marker(params.q);
      fill(byId("notices"), matchNotice(page));
      fill(
        byId("aside"),
        aside(first, () => this.refresh()),
      );
      this.#append(page, params);
      if (!page.items.length) fill(this.#end, emptyState(search, this.#api.identity));
      byId("scroller").scrollTop = scrollTop;
    } catch (error) {
      if (signal.aborted) return;
      this.#reset("Sessions");
      fill(
        this.#end,
        failure("The search failed", error, () => this.refresh()),
      );
    }
    byId("list").ariaBusy = false;
  }

  #reset(heading) {
    this.#items = [];
    byId("total").textContent = heading;
    for (const part of [this.#list, byId("notices"), byId("aside")]) fill(part);
  }

  async #more(params = this.#next) {
    if (!params) return;
    const { signal } = this.#requests;
    this.#next = null;
    fill(this.#end, placeholders(1));
    try {
      this.#append(await this.#api.sessions({ ...params, limit: PAGE_SIZE }, signal), params);
    } catch (error) {
      if (signal.aborted) return;
      fill(this.#end, pagingNotice(error, { refresh: () => this.refresh(), retry: () => this.#more(params) }));
    }
  }

  #append(page, params) {
    this.#items.push(...page.items);
    this.#list.append(...page.items.map((item) => this.#entry(item)));
    this.select();
    this.#next = page.nextCursor ? { ...params, cursor: page.nextCursor } : null;
    const exhausted = !this.#next && this.#items.length > PAGE_SIZE;
    fill(this.#end, exhausted && h("p", { class: "hint" }, `That is all ${count(this.#items.length, "session")}.`));
    this.#checkEnd();
  }

  #entry(item) {
    const session = destination(item);
    const row = resultRow(item, this.#marker, address.href({ search: this.#search, session }));
    row.addEventListener("focus", () => (this.#selectedId = item.id));
    row.addEventListener("click", (event) => {
      if (!isPlainClick(event)) return;
      event.preventDefault();
      address.go({ session });
    });
    return h("li", null, row);
  }
}
