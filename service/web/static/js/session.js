// The pane that shows one session: its heading, its actions, its transcript and the box for a note.

import { actionButtons } from "./actions.js";
import * as address from "./address.js";
import { button, byId, fill, h, tool } from "./dom.js";
import { failure, notice, placeholders, state } from "./feedback.js";
import { titleOf } from "./format.js";
import { Marker } from "./marker.js";
import { noteForm } from "./note-form.js";
import { facts } from "./result.js";
import { signOut } from "./sign-in.js";
import { Transcript } from "./transcript.js";

export class SessionPane {
  #api;
  #place;
  #results;
  #marker;
  #requests = new AbortController();
  #transcript = null;
  /** The newest page read, without its events. */
  #page = null;

  #heading = h("div", { class: "heading" });
  #toolbar = h("div", { class: "toolbar" });
  #status = h("div", { role: "status" });
  #body = h("div", { class: "session-body" });
  #unseen = h("div", { class: "unseen", role: "status" });
  #footer = h("div");

  constructor(api, place, results) {
    this.#api = api;
    this.#place = place;
    this.#results = results;
    this.#marker = new Marker(address.current().search.q, place.marks);
    const back = tool("back", "Back to the results", () => address.go({ session: null }), "Escape");
    const header = h("header", null, back, this.#heading, this.#toolbar);
    fill(byId("session"), header, this.#status, this.#body, this.#unseen, this.#footer).hidden = false;

    const { projectId, impersonatedBy } = api.identity;
    if (place.project && place.project !== projectId) {
      const text = `The link is for project ${place.project}, and you are signed in to ${projectId}.`;
      this.#fail(state("This session is in another project", text, button("Sign in with another key", signOut)));
    } else if (impersonatedBy) {
      this.#fail(
        state(
          "Transcripts are closed to this key",
          "A key that impersonates a member has only the feed and title search.",
        ),
      );
    } else {
      this.#open(place.position ?? 1, { isTarget: Boolean(place.position) });
    }
  }

  close() {
    this.#requests.abort();
    fill(byId("session")).hidden = true;
    document.title = "Backscroll";
  }

  async #open(position, { isTarget = false, atBottom = false } = {}) {
    this.#requests.abort();
    const { signal } = (this.#requests = new AbortController());
    const { id } = this.#place;
    const transcript = new Transcript(
      {
        api: this.#api,
        id,
        marker: this.#marker,
        link: (position) =>
          location.origin + address.href({ session: { id, project: this.#api.identity.projectId, position } }),
        onPage: (page) => this.#update(page),
        onUnseen: () =>
          fill(
            this.#unseen,
            button("New messages", () => this.#showLatest(), "button primary"),
          ),
        onProblem: (error) => this.#onProblem(error),
      },
      signal,
    );
    this.#transcript = null;
    fill(this.#body, placeholders(4));
    try {
      await transcript.load(position, { isTarget });
      this.#transcript = transcript;
      fill(this.#body, transcript.element);
      transcript.element.addEventListener("scrollend", () => transcript.showsEnd && fill(this.#unseen));
      if (!document.activeElement.matches("input, textarea")) transcript.element.focus();
      transcript.reveal({ atBottom });
      if (atBottom && !transcript.atEnd) await transcript.showEnd();
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 404) this.#gone();
      // An edited link can name a position past the end.
      else if (error.details?.field === "position") await this.#open(1);
      else
        fill(
          this.#body,
          failure("The session could not be opened", error, () => this.#open(position, { isTarget, atBottom })),
        );
    }
  }

  async #showLatest() {
    fill(this.#unseen);
    if (this.#transcript?.atEnd) await this.#transcript.showEnd().catch((error) => this.#onProblem(error));
    else await this.#open(this.#page.session.messageCount, { atBottom: true });
  }

  #update({ session, context, capabilities, permissions }) {
    const previous = this.#page;
    this.#page = { session, context, capabilities, permissions };
    const differs = (part) => !previous || JSON.stringify(part(previous)) !== JSON.stringify(part(this.#page));
    fill(this.#status);
    // Each part is redrawn only when it must be, or a poll would take the focus and the selection from it.
    if (differs((page) => page.session)) {
      fill(this.#heading, h("h2", { dir: "auto" }, titleOf(session)), facts(session));
      document.title = `${titleOf(session)} · Backscroll`;
    }
    if (differs((page) => [page.permissions, page.session.status])) this.#drawToolbar();
    if (differs((page) => page.capabilities)) {
      fill(this.#footer, capabilities.recordNote && noteForm(this.#api, session.id, () => this.#showLatest()));
    }
  }

  #drawToolbar() {
    const stepper = (key, by) =>
      h("button", { hidden: true, "data-key": key, onclick: () => this.#transcript?.stepMark(by) });
    fill(
      this.#toolbar,
      stepper("n", 1),
      stepper("N", -1),
      tool("first", "First message", () => this.#open(1), "g"),
      tool("latest", "Latest message", () => this.#showLatest(), "G"),
      actionButtons(
        this.#api,
        () => this.#page,
        (sequence) => this.#changed(sequence),
      ),
    );
  }

  async #changed(sequence) {
    this.#results.refresh(sequence);
    await this.#transcript?.poll();
  }

  #onProblem(error) {
    if (this.#requests.signal.aborted) return;
    if (error.status === 404) this.#gone();
    else if (!this.#status.firstChild)
      fill(this.#status, notice(`New messages are not arriving. ${error.message}`, null, "warning"));
  }

  #gone() {
    this.#fail(state("This session is not available", "It may have been deleted, or it is not shared with you."));
  }

  #fail(explanation) {
    this.#requests.abort();
    for (const part of [this.#heading, this.#toolbar, this.#status, this.#unseen, this.#footer]) fill(part);
    fill(this.#body, explanation);
    document.title = "Backscroll";
  }
}
