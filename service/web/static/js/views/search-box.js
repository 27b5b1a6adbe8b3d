// The search box, which completes filters and their values.

import { useRef, useState } from "preact/hooks";

import { number } from "../format.js";
import { search } from "../state/address.js";
import { suggest, tokenAt } from "../state/completion.js";
import * as results from "../state/results.js";
import { setWords } from "../state/search.js";
import { html, Icon, Tool, useLoaded } from "./controls.js";
import { focusFirstResult } from "./keyboard.js";

/** Far past the limit of a query, but short enough for an address. */
const LONGEST_PASTE = 50_000;

export function SearchBox() {
  const q = search.value.get("q") ?? "";
  const box = useRef();
  /** The search that typing last made. A search is one step for the Back button, however many keys it took. */
  const typed = useRef(null);
  /** The token being typed, and the suggestion chosen for it with the arrow keys. */
  const [{ token, chosen = -1 }, setCompletion] = useState({});
  const { value } = useLoaded((signal) => token && suggest(token, results.items.peek(), signal), [token]);
  const suggestions = (typed.current === search.value && value) || [];

  function onInput() {
    const { value, selectionEnd } = box.current;
    setWords(value, { replace: typed.current === search.peek() });
    typed.current = search.peek();
    setCompletion({ token: tokenAt(value, selectionEnd) });
  }

  function accept({ text }) {
    box.current.setRangeText(text, token.start, box.current.selectionEnd, "end");
    onInput();
  }

  function clear() {
    setWords("");
    box.current.focus();
  }

  /** Moves to the results, unless the member has typed on meanwhile. */
  async function leave(searching) {
    const asked = search.peek();
    setCompletion({});
    await searching;
    if (asked === search.peek() && document.activeElement === box.current) focusFirstResult();
  }

  function actionFor({ key }) {
    const choose = (step) => setCompletion({ token, chosen: Math.max(-1, Math.min(chosen + step, suggestions.length - 1)) });
    if (suggestions.length) {
      if (key === "ArrowDown" || key === "ArrowUp") return () => choose(key === "ArrowDown" ? 1 : -1);
      if (key === "Tab" || (key === "Enter" && chosen >= 0)) return () => accept(suggestions[Math.max(chosen, 0)]);
      if (key === "Escape") return () => setCompletion({});
    }
    if (key === "Escape") return q && clear;
    if (key === "Enter") return () => leave(results.refreshFromTop());
    return key === "ArrowDown" && !q.includes("\n", box.current.selectionEnd) && (() => leave(results.settled()));
  }

  function onKeyDown(event) {
    if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) setCompletion({});
    const action = !event.isComposing && !event.shiftKey && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  function onBlur() {
    typed.current = null;
    setCompletion({});
  }

  return html`<div id="search" role="search">
    <${Icon} name="search" />
    <textarea
      ref=${box} value=${q} rows="1" maxlength=${LONGEST_PASTE} dir="auto" placeholder="Search sessions"
      role="searchbox" aria-label="Search sessions" aria-autocomplete="list" aria-controls="suggestions"
      aria-activedescendant=${suggestions[chosen] && `suggestion-${chosen}`}
      enterkeyhint="search" spellcheck=${false} autocapitalize="off" autocomplete="off"
      onInput=${onInput} onKeyDown=${onKeyDown} onBlur=${onBlur} onClick=${() => setCompletion({})}
    />
    ${q ? html`<${Tool} icon="close" label="Clear the search" onClick=${clear} />` : html`<kbd aria-hidden="true">/</kbd>`}
    <${Suggestions} suggestions=${suggestions} chosen=${chosen} accept=${accept} />
  </div>`;
}

function Suggestions({ suggestions, chosen, accept }) {
  const keepFocus = (event) => event.preventDefault();
  const option = (one, index) =>
    html`<li id="suggestion-${index}" role="option" aria-selected=${index === chosen} onClick=${() => accept(one)}>
      <bdi>${one.text}</bdi><span class="hint">${one.count ? number(one.count) : one.hint}</span>
    </li>`;
  return html`<ul id="suggestions" role="listbox" aria-label="Filters" hidden=${!suggestions.length} onMouseDown=${keepFocus}>
    ${suggestions.map(option)}
  </ul>`;
}
