// A window onto a session's events. It opens around one message, grows as the reader scrolls, and follows live.
// Nothing here depends on how long the session is.

import { batch, computed, signal } from "@preact/signals";

import * as api from "./api.js";
import { pause } from "./http.js";
import { withLayouts } from "./layouts.js";
import * as results from "./results.js";

const PAGE_SIZE = 40;
const LARGEST_PAGE = 200;
const LEAD_IN = 15;
const POLL_MS = 2000;

export class Transcript {
  /** The newest page's `session`, `context`, `capabilities` and `permissions`. Null unless the session is open. */
  head = signal(null);
  events = signal([]);
  /** Whether the window reaches the end of the session. */
  isWhole = signal(false);
  /** Where the view should scroll to: `{position}`, `{key, offset}` or `{end: true}`. The view clears it. */
  goal = signal(null);
  /** Why the last read failed. */
  error = signal(null);
  /** Counts the redactions seen. */
  redactions = signal(0);
  /** The number of messages when the session was opened, or when the reader last saw its end. */
  #seen = signal(0);
  unseen = computed(() => (this.head.value?.session.messageCount ?? 0) - this.#seen.value);

  #requests = new AbortController();
  #queue = Promise.resolve();
  #wanted = {};
  #isFollowing = false;
  /** The cursors of the window's end, and of the newest event that a poll has seen. */
  #later = null;
  #resume = null;

  constructor(id) {
    this.id = id;
    this.#pollUntilClosed();
  }

  close() {
    this.#requests.abort();
  }

  /** Goes to a goal, which with a `position` is first loaded. */
  show(goal) {
    this.#wanted = goal;
    return this.#inTurn(() => goal === this.#wanted && this.#reach(goal));
  }

  showEnd() {
    return this.show({ end: true, position: this.head.value.session.messageCount });
  }

  /** The view says whether it is scrolled to the bottom. */
  setAtBottom(isAtBottom) {
    this.#isFollowing = isAtBottom && this.isWhole.peek();
    if (this.#isFollowing) this.#seen.value = this.head.peek()?.session.messageCount ?? 0;
  }

  loadEarlier() {
    return this.#inTurn(async () => {
      const first = this.events.value[0];
      if (!(first?.position > 1)) return;
      const { events } = await this.#readThrough(first.position - PAGE_SIZE, first.position, PAGE_SIZE + 1);
      const overlap = events.findIndex((event) => event.id === first.id);
      this.events.value = [...(await this.#prepared(events.slice(0, overlap))), ...this.events.value];
    });
  }

  loadLater() {
    return this.#inTurn(() => this.head.value && !this.isWhole.value && this.#extend());
  }

  /** Reads what has arrived, and with it the session's present title, status and access. */
  poll() {
    return this.#inTurn(() => (this.head.value ? this.#readNews() : this.#reach(this.#wanted)));
  }

  /** Waits for a change to the session, and shows it everywhere. */
  async change(request) {
    const answer = await request;
    results.refresh({ minSequence: answer.sequence });
    await this.poll();
    return answer;
  }

  async #reach(goal) {
    const position = goal.position ?? 1;
    if (!this.events.value.some((event) => event.position === position)) await this.#open(position, goal);
    while (goal.end && !this.isWhole.value) await this.#extend();
    this.goal.value = { ...goal };
  }

  async #open(position, goal) {
    const { events, page } = await this.#readThrough(position - LEAD_IN, position, PAGE_SIZE).catch((error) => {
      // An edited link can name a position past the end.
      if (error.details?.field !== "position") throw error;
      return this.#readThrough(1, 1, PAGE_SIZE);
    });
    const prepared = await this.#prepared(events);
    if (this.error.value?.status === 404) results.refresh();
    batch(() => {
      if (!this.head.value) [this.#seen.value, this.#resume] = [page.session.messageCount, page.resumeAfter];
      this.#show(prepared, page);
      this.goal.value = { ...goal };
    });
  }

  async #extend() {
    const page = await this.#read({ after: this.#later, limit: PAGE_SIZE });
    this.#show(await this.#appended(page.events), page);
  }

  async #readNews() {
    const page = await this.#read({ after: this.#resume, limit: LARGEST_PAGE });
    if (page.events.some((event) => event.kind === "redaction")) await this.#readAgain();
    if (this.isWhole.value && page.events.length) {
      const events = await this.#appended(page.events);
      batch(() => {
        if (this.#isFollowing) [this.goal.value, this.#seen.value] = [{ end: true }, page.session.messageCount];
        this.#show(events, page);
      });
    } else {
      this.#showHead(page);
    }
    this.#resume = page.pageNextAfter ?? page.resumeAfter;
    if (page.pageNextAfter && this.#isFollowing) await this.#reach({ end: true, position: page.session.messageCount });
  }

  /** A redaction changes events that were already read, notes among them. */
  async #readAgain() {
    const positions = this.events.value.flatMap((event) => event.position ?? []);
    const { events, page } = await this.#readThrough(positions[0] ?? 1, positions.at(-1), LARGEST_PAGE);
    this.#show(await this.#prepared(events), page);
    this.redactions.value++;
    results.refresh();
  }

  #read(params) {
    return api.read(this.id, params, this.#requests.signal);
  }

  /** Reads from one position until another is reached. Notes and very large messages can make that several pages. */
  async #readThrough(from, to, limit) {
    // With no position, the read also has whatever precedes the first message.
    let page = await this.#read({ position: from > 1 ? from : null, limit });
    const events = [...page.events];
    while (page.pageNextAfter && !events.some((event) => event.position >= to)) {
      page = await this.#read({ after: page.pageNextAfter, through: page.snapshotThrough, limit });
      events.push(...page.events);
    }
    return { events, page };
  }

  #prepared(events) {
    return withLayouts(events, this.events.value, this.#requests.signal);
  }

  /** A poll may bring events that scrolling has brought already. */
  async #appended(events) {
    const known = new Set(this.events.value.map((event) => event.id));
    return [...this.events.value, ...(await this.#prepared(events.filter((event) => !known.has(event.id))))];
  }

  /** `page` is the one that ends the window. */
  #show(events, page) {
    this.#later = page.pageNextAfter ?? page.resumeAfter;
    batch(() => {
      [this.events.value, this.isWhole.value] = [events, !page.pageNextAfter];
      this.#showHead(page);
    });
  }

  #showHead({ session, context, capabilities, permissions }) {
    const head = { session, context, capabilities, permissions };
    if (JSON.stringify(head) !== JSON.stringify(this.head.value)) this.head.value = head;
    this.error.value = null;
  }

  /** Reads happen one at a time, so that each starts from what the last one left. */
  #inTurn(work) {
    this.#queue = this.#queue.then(work).catch((error) => {
      if (this.#requests.signal.aborted) return;
      if (error.status === 404 && this.error.value?.status !== 404) results.drop(this.id);
      batch(() => {
        if (error.status === 404) [this.head.value, this.events.value] = [null, []];
        this.error.value = error;
      });
    });
    return this.#queue;
  }

  async #pollUntilClosed() {
    for (await pause(POLL_MS); !this.#requests.signal.aborted; await pause(POLL_MS)) {
      if (!document.hidden) await this.poll();
    }
  }
}
