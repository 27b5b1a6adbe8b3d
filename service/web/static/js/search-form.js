// Keeps the search box and the filters in step with the address.

import * as address from "./address.js";
import { byId } from "./dom.js";
import { applies } from "./search.js";

const TYPING_PAUSE_MS = 80;

export function startSearchForm(identity, results) {
  const controls = byId("search").elements;
  const box = controls.q;
  let timer = null;
  // A search is one step for the Back button, however many keystrokes it took.
  let typing = false;

  function commit(options) {
    clearTimeout(timer);
    timer = null;
    address.refine(Object.fromEntries(address.SEARCH_FIELDS.map((name) => [name, controls[name].value])), options);
  }

  function commitTyping() {
    commit({ replace: typing });
    typing = true;
  }

  function clear() {
    box.value = "";
    commit();
    box.focus();
  }

  function showMore(open) {
    byId("more").hidden = !open;
    byId("more-filters").ariaExpanded = open;
  }

  function show(search) {
    for (const name of address.SEARCH_FIELDS) {
      const control = controls[name];
      if (control.value !== search[name]) control.value = search[name];
      control.disabled = !applies(name, search, identity);
      control.classList.toggle("set", Boolean(search[name]));
    }
    if (identity.impersonatedBy) controls.scope.value = "titles";
    byId("dates").hidden = search.started !== "dates";
    byId("clear-filters").hidden = !address.isFiltered(search);
    if (search.exclude || search.owner || search.match) showMore(true);
  }

  async function onBoxKey(event) {
    if (event.isComposing || event.shiftKey) return;
    const atEnd = !box.value.includes("\n", box.selectionEnd);
    if (event.key === "Escape" && box.value) {
      event.preventDefault();
      clear();
    } else if (event.key === "Enter" || (event.key === "ArrowDown" && atEnd)) {
      event.preventDefault();
      if (timer) commitTyping();
      await results.settled;
      results.focusFirst();
    }
  }

  for (const name of address.SEARCH_FIELDS) {
    const control = controls[name];
    control.addEventListener("blur", () => {
      if (timer) commitTyping();
      typing = false;
    });
    control.addEventListener("input", () => {
      if (control.matches("select")) return commit();
      clearTimeout(timer);
      timer = setTimeout(commitTyping, TYPING_PAUSE_MS);
    });
  }
  addEventListener("popstate", () => (typing = false));
  box.addEventListener("keydown", onBoxKey);
  byId("search").addEventListener("submit", (event) => event.preventDefault());
  byId("clear").addEventListener("click", clear);
  byId("clear-filters").addEventListener("click", address.clearFilters);
  byId("more-filters").addEventListener("click", () => showMore(byId("more").hidden));
  address.watch("search", show);

  return {
    focus() {
      // At a phone's width the transcript covers the search box.
      if (!box.checkVisibility()) address.go({ session: null });
      box.focus();
      box.select();
    },
  };
}
