// Search tips and shortcuts.

import { html } from "./controls.js";
import { Dialog } from "./overlays.js";

const QUERIES = {
  "refund policy": "All of up to three words",
  "why did the build fail": "Longer text: the closest first",
  '"connection reset"': "A phrase",
  "migrat*": "Words that start this way",
  "upset OR angry": "Either word",
  "without:insurance": "Leave out sessions with a word",
  "role:user": "Search only these messages",
  "tool:Bash is:error": "One tool; failed tool results",
  "within:message": "All words in one message",
  "tag:bug repo:api": "Also model:, owner:, origin:, branch: and meta.KEY:",
  "after:2w": "A date or an age. Also before:",
};
const KEYS = {
  "/": "Search",
  "Tab": "Complete a filter",
  "j k": "Next and previous result",
  "Esc": "Close the transcript, or clear the search",
  "n N": "Next and previous matching message",
  "g G": "First and latest message",
  "c": "Write a private note",
  "i": "The session's details",
  "t": "Switch light and dark",
};

const table = (rows, term) =>
  html`<dl class="facts help">
    ${Object.entries(rows).map(([typed, meaning]) => html`<dt>${term(typed)}</dt><dd>${meaning}</dd>`)}
  </dl>`;

export const Help = () =>
  html`<${Dialog} title="Search tips and shortcuts">
    <h3>Searching</h3>
    ${table(QUERIES, (query) => html`<code>${query}</code>`)}
    <h3>Keys</h3>
    ${table(KEYS, (keys) => keys.split(" ").map((key) => html`<kbd>${key}</kbd> `))}
  <//>`;
