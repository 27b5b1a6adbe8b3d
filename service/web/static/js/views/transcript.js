// The scrolling list of a session's events.

import { useLayoutEffect } from "preact/hooks";

import { count, day } from "../format.js";
import { rememberPlace } from "../state/address.js";
import { toolCalled } from "../state/layouts.js";
import { answer } from "../state/results.js";
import { Button, html } from "./controls.js";
import { Event } from "./event.js";
import { RedactSelection } from "./redaction.js";
import { Edge, useScroller } from "./scrolling.js";

/** The events in the order shown: a tool's result follows its call, even where several calls were made at once. */
function withResultsUnderCalls(events) {
  const groups = [];
  let unanswered = [];
  for (const event of events) {
    const tool = event.kind === "message" ? toolCalled(event) : null;
    const call = event.role === "tool" && unanswered.find((call) => !event.name || call.tool === event.name);
    if (call) {
      call.rows.push({ event, isAnswer: true });
      unanswered = unanswered.filter((other) => other !== call);
      continue;
    }
    // Once a result has come, or someone has spoken, the calls that are left will get none.
    if (event.role !== "tool" && (tool === null || groups.at(-1)?.rows.length > 1)) unanswered = [];
    groups.push({ tool, rows: [{ event, tool }] });
    if (tool !== null) unanswered.push(groups.at(-1));
  }
  return groups.flatMap((group) => group.rows);
}

function reach(goal, { element }) {
  if (goal.end) return void (element.scrollTop = element.scrollHeight);
  const row = goal.position && element.querySelector(`[data-position="${goal.position}"]`);
  if (!row) return void (element.scrollTop = 0);
  const isTall = row.offsetHeight > element.clientHeight * 0.7;
  const shown = (isTall && row.querySelector(".best")) || row;
  const { top, height } = shown.getBoundingClientRect();
  const margin = shown === row && isTall ? 0 : (element.clientHeight - height) / 2;
  element.scrollTop += top - element.getBoundingClientRect().top - margin;
}

export function Events({ transcript, found, target }) {
  const [events, goal, unseen] = [transcript.events.value, transcript.goal.value, transcript.unseen.value];
  const scroller = useScroller((place) => {
    transcript.setAtBottom(scroller.isAtBottom);
    const position = place && Number(scroller.row(place.key).dataset.position);
    if (position && !transcript.goal.peek()) rememberPlace("transcript", { ...place, position });
  });
  const dropGoal = () => (transcript.goal.value = null);

  // Marks arrive after the text, so a goal is kept until they have, or until the reader takes over.
  const marks = found?.byPosition?.get(goal?.position);
  const areMarksIn = Boolean(answer.value && found && (marks || found.error || found.byPosition.size === found.total));
  useLayoutEffect(() => {
    if (!goal) return;
    if (goal.key || goal.end || areMarksIn) dropGoal();
    if (goal.key) scroller.restore(goal);
    else scroller.scroll(() => reach(goal, scroller));
  }, [goal, marks, areMarksIn]);
  useLayoutEffect(() => {
    if (!document.activeElement.matches("input, textarea")) scroller.element.focus();
  }, []);

  const canRedact = transcript.head.value.permissions.change;
  const rows = withResultsUnderCalls(events).flatMap((row, index, all) => {
    const { id, at, position } = row.event;
    const isNewDay = index === 0 || day(at) !== day(all[index - 1].event.at);
    const shown = html`<${Event} key=${id} ...${row} transcript=${transcript} canRedact=${canRedact}
      highlights=${found?.byPosition?.get(position)} isTarget=${position === target} />`;
    return isNewDay ? [html`<h3 key="day-${id}" class="day">${day(at)}</h3>`, shown] : shown;
  });
  const watch = [events, transcript.error.value];
  return html`<div
      class="transcript" ref=${scroller.attach} tabindex="0" role="group" aria-label="Messages"
      onWheel=${dropGoal} onPointerDown=${dropGoal} onKeyDown=${dropGoal}
    >
      <div>
        <${Edge} scroller=${scroller} watch=${watch} onNear=${() => transcript.loadEarlier()} />
        ${rows}
        <${Edge} scroller=${scroller} watch=${watch} onNear=${() => transcript.loadLater()} />
      </div>
    </div>
    <div class="floating" role="status">
      ${canRedact && html`<${RedactSelection} transcript=${transcript} />`}
      ${unseen > 0 &&
        html`<${Button} kind="button primary" onClick=${() => transcript.showEnd()}>${count(unseen, "new message")}<//>`}
    </div>`;
}
