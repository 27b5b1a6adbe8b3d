// A window onto a session's events. It opens around one message, grows as the reader scrolls, and follows live.
// Nothing here depends on how long the session is.

import { button, fill, h, whenNear } from "./dom.js";
import { eventElement } from "./event.js";
import { notice } from "./feedback.js";
import { day } from "./format.js";
import { renderMarkdown } from "./markdown.js";

const PAGE_SIZE = 40;
const LEAD_IN = 15;
const POLL_MS = 2000;
const NEAR_BOTTOM_PX = 80;

export class Transcript {
  element;

  #options;
  #signal;
  #list = h("div", { class: "events" });
  #top = h("div", { class: "edge" });
  #bottom = h("div", { class: "edge" });
  #checks;
  /** The first event shown, which is a message unless the window starts the session. */
  #first = null;
  /** Where the window ends, and whether that is the end of the session too. */
  #after = null;
  #atEnd = false;
  #resumeAfter = null;
  #target = null;
  #queue = Promise.resolve();

  /** `onPage` gets every answer, `onUnseen` is for new events out of view, and `onProblem` for a failed poll. */
  constructor(options, signal) {
    this.#options = options;
    this.#signal = signal;
    const attributes = { class: "transcript", tabindex: 0, role: "group", "aria-label": "Messages" };
    this.element = h("div", attributes, this.#top, this.#list, this.#bottom);
    this.#checks = [
      whenNear(this.#top, this.element, () => this.#extend(this.#top, () => this.#loadEarlier())),
      whenNear(this.#bottom, this.element, () => this.#atEnd || this.#extend(this.#bottom, () => this.#loadLater())),
    ];
  }

  get atEnd() {
    return this.#atEnd;
  }

  /** Whether the reader is looking at the session's latest event. */
  get showsEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.element;
    return this.#atEnd && scrollHeight - scrollTop - clientHeight < NEAR_BOTTOM_PX;
  }

  /** Loads the events around a position. Call `reveal` once the element is on the page. */
  async load(position, { isTarget }) {
    this.#target = isTarget ? position : null;
    const from = Math.max(1, position - LEAD_IN);
    const { events, page } = await this.#readThrough(from, position, PAGE_SIZE);
    fill(this.#list, await this.#elements(events));
    this.#first = events[0];
    this.#endAt(page);
    this.#dateDays();
  }

  reveal({ atBottom }) {
    const target = this.#list.querySelector(".target");
    const mark = target?.querySelector(".body .best");
    if (atBottom) this.#scrollToBottom();
    else if (mark && target.offsetHeight > this.element.clientHeight * 0.7) mark.scrollIntoView({ block: "center" });
    else target?.scrollIntoView({ block: target.offsetHeight > this.element.clientHeight ? "start" : "center" });
    this.#checkEdges();
    this.#follow();
  }

  /** Shows everything up to the session's end. The window must be near it already. */
  showEnd() {
    return this.#inTurn(async () => {
      do await this.#loadLater();
      while (!this.#atEnd);
      this.#scrollToBottom();
    });
  }

  /** Reads what has arrived since the last read, and with it the session's present title, status and access. */
  async poll() {
    try {
      await this.#inTurn(() => this.#readNews());
    } catch (error) {
      if (!this.#signal.aborted) this.#options.onProblem(error);
    }
  }

  /** Moves to the next or previous mark among the messages loaded. */
  stepMark(by) {
    const marks = [...this.#list.querySelectorAll("mark:not(.continued)")];
    const from = this.#list.querySelector("mark.current") ?? this.#list.querySelector(".target .best");
    const mark = marks.at(from ? (marks.indexOf(from) + by) % marks.length : Math.min(by, 0));
    if (!mark) return;
    from?.classList.remove("current");
    mark.classList.add("current");
    mark.tabIndex = -1;
    mark.focus({ preventScroll: true });
    mark.scrollIntoView({ block: "center" });
  }

  async #read(params) {
    const page = await this.#options.api.read(this.#options.id, params, this.#signal);
    this.#resumeAfter = page.resumeAfter;
    this.#options.onPage(page);
    return page;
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

  async #elements(events) {
    const { api, marker, link } = this.#options;
    const html = await renderMarkdown(api, events, this.#signal);
    return events.flatMap((event) => {
      const element = eventElement(event, {
        html: html.get(event.id),
        marker,
        link,
        isTarget: event.position === this.#target,
      });
      if (element) element.dataset.day = day(event.at);
      return element ?? [];
    });
  }

  async #loadEarlier() {
    const { id, position } = this.#first ?? {};
    if (!(position > 1)) return false;
    const { events } = await this.#readThrough(Math.max(1, position - PAGE_SIZE), position, PAGE_SIZE + 1);
    const earlier = events.slice(
      0,
      events.findIndex((event) => event.id === id),
    );
    const elements = await this.#elements(earlier);
    const anchor = this.#list.querySelector(".body");
    const before = anchor.getBoundingClientRect().top;
    this.#list.prepend(...elements);
    this.#first = earlier[0];
    this.#dateDays();
    this.element.scrollTop += anchor.getBoundingClientRect().top - before;
    return true;
  }

  /** Returns whether there was anything to add. */
  async #loadLater({ live = false } = {}) {
    const page = await this.#read({ after: this.#after, limit: PAGE_SIZE });
    const elements = await this.#elements(page.events);
    const following = this.showsEnd;
    this.#list.append(...elements);
    this.#endAt(page);
    if (!elements.length) return false;
    this.#dateDays();
    if (live && following) this.#scrollToBottom();
    else if (live) this.#options.onUnseen();
    if (live) this.#checkEdges();
    return true;
  }

  #endAt(page) {
    this.#after = page.pageNextAfter ?? page.resumeAfter;
    this.#atEnd = !page.pageNextAfter;
  }

  /** Loads happen one at a time, so that a poll and a scroll cannot both add the same events. */
  #inTurn(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  async #extend(edge, load) {
    try {
      const grew = await this.#inTurn(load);
      fill(edge);
      if (grew) this.#checkEdges();
    } catch (error) {
      if (!this.#signal.aborted)
        fill(
          edge,
          notice(
            error.message,
            button("Try again", () => this.#extend(edge, load)),
            "warning",
          ),
        );
    }
  }

  async #follow() {
    while (!this.#signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (!document.hidden) await this.poll();
    }
  }

  async #readNews() {
    if (this.#atEnd) return this.#loadLater({ live: true });
    const page = await this.#read({ after: this.#resumeAfter, limit: 1 });
    if (page.events.length) this.#options.onUnseen();
  }

  #checkEdges() {
    for (const check of this.#checks) check();
  }

  #scrollToBottom() {
    this.element.scrollTop = this.element.scrollHeight;
  }

  #dateDays() {
    for (const element of this.#list.children) {
      element.classList.toggle("new-day", element.dataset.day !== element.previousElementSibling?.dataset.day);
    }
  }
}
