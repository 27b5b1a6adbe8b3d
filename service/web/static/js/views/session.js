// The pane that shows one session: its heading, its actions, its transcript and the box for a note.

import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";

import { count, number, titleOf } from "../format.js";
import { account, signOut } from "../state/account.js";
import { go, opened, placeIn } from "../state/address.js";
import * as api from "../state/api.js";
import { explain } from "../state/http.js";
import { Matches } from "../state/matches.js";
import { sought } from "../state/results.js";
import { toggleFilter } from "../state/search.js";
import { Transcript } from "../state/transcript.js";
import { Actions, AddTag } from "./actions.js";
import { Button, Failure, html, Icon, Notice, Placeholders, State, Tool } from "./controls.js";
import { NoteForm } from "./note-form.js";
import { attempt, copy, openDialog } from "./overlays.js";
import { Facts } from "./result.js";
import { Events } from "./transcript.js";

const Back = () => html`<${Tool} icon="back" label="Back to the results" onClick=${() => go({ session: null })} />`;
const Bare = ({ children }) => html`<header><${Back} /></header>${children}`;

export function SessionPane({ place }) {
  const { projectId, impersonatedBy } = account.value;
  let content = html`<${Session} place=${place} />`;
  if (place.project && place.project !== projectId) {
    const leave = html`<${Button} onClick=${signOut}>Sign in with another key<//>`;
    content = html`<${Bare}>
      <${State} heading="This session is in another project" actions=${leave}>
        The link is for project ${place.project}, and you are signed in to ${projectId}.
      <//>
    <//>`;
  } else if (impersonatedBy) {
    content = html`<${Bare}>
      <${State} heading="Transcripts are closed to this key">
        A key that impersonates a member has only the feed and title search.
      <//>
    <//>`;
  }
  return html`<section id="session" aria-label="Transcript">${content}</section>`;
}

/** Makes an object for these inputs, and closes it when they change. */
function useOwned(make, inputs) {
  const owned = useMemo(make, inputs);
  useLayoutEffect(() => () => owned.close(), [owned]);
  return owned;
}

/** Matches are found again when the session's text changes. While it has only grown, the old ones stay in view. */
function useMatches(transcript) {
  const [params, redactions] = [sought.value, transcript.redactions.value];
  const length = transcript.head.value?.session.messageCount;
  const matches = useOwned(() => new Matches(transcript.id, params), [params, redactions, length]);
  const last = transcript.events.value.findLast((event) => event.position)?.position;
  useLayoutEffect(() => void (last && matches.cover(last)), [matches, last]);
  const shown = useMemo(() => ({}), [params, redactions]);
  shown.found = matches.found.value ?? shown.found;
  return { matches, found: shown.found };
}

function Session({ place }) {
  const transcript = useOwned(() => new Transcript(place.id), []);
  const { matches, found } = useMatches(transcript);
  const [head, error] = [transcript.head.value, transcript.error.value];
  useLayoutEffect(() => void transcript.show(placeIn("transcript") ?? { position: place.position }), [place]);
  useEffect(() => {
    if (head) document.title = `${titleOf(head.session)} · Backscroll`;
    return () => (document.title = "Backscroll");
  }, [head]);

  if (!head) return html`<${Bare}><${Unopened} error=${error} retry=${() => transcript.poll()} /><//>`;
  const { session, capabilities } = head;
  return html`<header>
      <${Back} />
      <div class="heading"><h2 dir="auto">${titleOf(session)}</h2><${Facts} session=${session} /></div>
      <${Actions} transcript=${transcript} />
    </header>
    <div class="subheader">
      <${Tags} transcript=${transcript} tags=${session.tags ?? []} />
      <${MatchStepper} matches=${matches} found=${found} position=${place.position} />
      ${session.resumeCommand && html`<${ResumeCommand} command=${session.resumeCommand} />`}
    </div>
    ${error && html`<${Notice} kind="warning" role="status">Messages are not arriving. ${explain(error)}<//>`}
    <${Events} transcript=${transcript} found=${found} target=${place.position} />
    ${capabilities.recordNote && html`<${NoteForm} transcript=${transcript} />`}`;
}

function Unopened({ error, retry }) {
  if (!error) return html`<${Placeholders} rows=${4} />`;
  if (error.status !== 404) return html`<${Failure} heading="The session could not be opened" error=${error} retry=${retry} />`;
  return html`<${State} heading="This session is not available">It may have been deleted, or it is not shared with you.<//>`;
}

function Tags({ transcript, tags }) {
  const remove = (tag) => attempt(() => transcript.change(api.untag(transcript.id, tag)));
  const chip = (tag) =>
    html`<span class="tag" key=${tag}>
      <${Button} kind="" title="Filter by this tag" onClick=${() => toggleFilter("tag", tag)}><bdi>${tag}</bdi><//>
      <${Button} kind="" aria-label="Remove the tag ${tag}" onClick=${() => remove(tag)}><${Icon} name="close" /><//>
    </span>`;
  return html`<div class="tags" role="group" aria-label="Tags">
    ${tags.map(chip)}<${Button} kind="link" onClick=${() => openDialog(AddTag, { transcript })}>Add tag<//>
  </div>`;
}

const ResumeCommand = ({ command }) =>
  html`<p class="resume">
    <code title=${command}>${command}</code>
    <${Tool} icon="copy" label="Copy the command that resumes this session" onClick=${() => copy(command, "Command")} />
  </p>`;

function MatchStepper({ matches, found, position }) {
  const steps = useRef(Promise.resolve());
  if (found?.error) return html`<p class="hint">Matches are not marked. ${explain(found.error)}</p>`;
  if (!found?.total) return null;
  const step = async (by) => {
    const from = opened.value;
    const to = await matches.step(from?.position ?? 0, by);
    if (to && from && opened.value === from) go({ session: { ...from, position: to } }, { replace: true });
  };
  // Each key starts from where the one before it ended.
  const stepInTurn = (by) => () => (steps.current = steps.current.then(() => step(by)));
  const rank = [...found.byPosition.keys()].indexOf(position) + 1;
  return html`<div class="stepper" role="group" aria-label="Matching messages">
    <output>${rank ? `${number(rank)} of ${number(found.total)}` : count(found.total, "match", "matches")}</output>
    <${Tool} icon="up" label="Previous match" shortcut="N" onClick=${stepInTurn(-1)} />
    <${Tool} icon="down" label="Next match" shortcut="n" onClick=${stepInTurn(1)} />
  </div>`;
}
