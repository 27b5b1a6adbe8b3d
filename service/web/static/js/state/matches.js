// The messages of one session that match the search, from the server's matcher. They are listed as far as is needed.

import { signal } from "@preact/signals";

import * as api from "./api.js";

const PAGE_SIZE = 200;

export class Matches {
  /** `{total, byPosition}`, or `{error}`, or null before the first answer. `byPosition` is a Map, in order. */
  found = signal(null);

  #id;
  #params;
  #requests = new AbortController();
  #queue = Promise.resolve();
  #cursor = null;
  /** Every match up to this position is known. */
  #through = 0;

  constructor(id, params) {
    [this.#id, this.#params] = [id, new URLSearchParams(params)];
    if (!params) [this.found.value, this.#through] = [{ total: 0, byPosition: new Map() }, Infinity];
  }

  close() {
    this.#requests.abort();
  }

  /** Resolves once the matches up to a position are known, and the next one after it. */
  cover(position) {
    this.#queue = this.#queue
      .then(async () => {
        while (this.#through <= position && this.#through < Infinity) await this.#loadPage();
      })
      .catch((error) => this.#requests.signal.aborted || (this.found.value = { ...this.found.value, error }));
    return this.#queue;
  }

  /** The position of the next or previous match, going round at the ends. */
  async step(from, by) {
    const positions = () => [...(this.found.value?.byPosition?.keys() ?? [])];
    await this.cover(from);
    if (by > 0) return positions().find((position) => position > from) ?? positions()[0];
    if (!(positions()[0] < from)) await this.cover(Infinity);
    return positions().findLast((position) => position < from) ?? positions().at(-1);
  }

  async #loadPage() {
    const params = [...this.#params, ["limit", PAGE_SIZE], ["cursor", this.#cursor]];
    const { total, items, nextCursor } = await api.matches(this.#id, params, this.#requests.signal);
    const added = items.map((item) => [item.position, item.contentHighlights]);
    [this.#cursor, this.#through] = [nextCursor, nextCursor ? items.at(-1).position : Infinity];
    this.found.value = { total, byPosition: new Map([...(this.found.value?.byPosition ?? []), ...added]) };
  }
}
