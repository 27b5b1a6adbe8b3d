// The filters: those in force, above the results, and the panel of counts and choices beside them.

import { useState } from "preact/hooks";

import { date, midnight, number } from "../format.js";
import { refine, search } from "../state/address.js";
import { counts, FACETS } from "../state/counts.js";
import { explain } from "../state/http.js";
import { answer, isCurrent } from "../state/results.js";
import { applies, clearFilters, filtersOf, toggleFilter } from "../state/search.js";
import { Chart } from "./chart.js";
import { Button, html, Icon } from "./controls.js";

const GROUPS_SHOWN = 5;

/** The first option of each is the default, which the address leaves out. */
const CHOICES = {
  scope: { label: "Search in", options: { "": "Everything", transcripts: "Messages", titles: "Titles" } },
  match: { label: "Match", options: { "": "Automatic", all: "All words", any: "Any word", meaning: "By meaning" } },
  role: {
    label: "Role",
    options: { "": "Any", user: "User", assistant: "Assistant", "user,assistant": "User or assistant", tool: "Tool", system: "System" },
  },
  isError: { label: "Tools", options: { "": "Any result", true: "Failed" } },
  status: { label: "Status", options: { "": "Active", archived: "Archived", all: "Active or archived" } },
  sourceType: { label: "Source", options: { "": "Any", direct: "Direct", scenario: "Scenario", eval: "Eval", swarm: "Swarm" } },
  started: {
    label: "Started",
    options: { "": "Any time", day: "Past day", week: "Past week", month: "Past month", year: "Past year", dates: "Between dates" },
  },
};
const LABELS = {
  ...Object.fromEntries(FACETS.map(({ filter, label }) => [filter, label])),
  exclude: "Without",
  owner: "Owner",
  origin: "Origin",
  parentId: "Parent",
};

function describe(name, value) {
  if (name === "similarTo") return "Similar to a session";
  if (name === "from" || name === "to")
    return `${name === "from" ? "From" : "Through"} ${isNaN(midnight(value)) ? value : date(midnight(value))}`;
  if (name in CHOICES) return `${CHOICES[name].label}: ${CHOICES[name].options[value] ?? value}`;
  return `${LABELS[name] ?? name.replace(/^meta\./, "")}: ${value}`;
}

export function ActiveFilters() {
  const active = filtersOf(search.value).filter(([name, value]) => !(name === "started" && value === "dates"));
  if (!active.length) return null;
  const chip = ([name, value]) =>
    html`<${Button} kind="chip set" title="Remove this filter" onClick=${() => toggleFilter(name, value)}>
      <bdi>${describe(name, value)}</bdi><${Icon} name="close" />
    <//>`;
  return html`<div id="active-filters" role="group" aria-label="Filters in force">
    ${active.map(chip)}<${Button} kind="link" onClick=${clearFilters}>Clear filters<//>
  </div>`;
}

export function Filters() {
  const hasDates = ["from", "to"].some((name) => search.value.has(name)) || search.value.get("started") === "dates";
  return html`<aside id="filters" aria-label="Filters">
    <${Counts} />
    <div class="choices">
      ${Object.keys(CHOICES).map((name) => html`<${Choice} name=${name} value=${name === "started" && hasDates ? "dates" : null} />`)}
      ${hasDates && html`<${Field} name="from" label="From" type="date" /><${Field} name="to" label="Through" type="date" />`}
      ${applies("exclude", search.value) && html`<${Field} name="exclude" label="Without" placeholder="Words" />`}
      <${Field} name="owner" label="Owner" placeholder="Anyone" />
    </div>
  </aside>`;
}

function Choice({ name, value }) {
  if (name !== "started" && !applies(name, search.value)) return null;
  const { label, options } = CHOICES[name];
  const superseded = { started: { from: null, to: null }, match: { once: null } }[name];
  const onInput = ({ target }) => refine({ [name]: target.value, ...superseded });
  return html`<label>
    <span>${label}</span>
    <select aria-label=${label} value=${value ?? search.value.get(name) ?? ""} onInput=${onInput}>
      ${Object.entries(options).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
    </select>
  </label>`;
}

function Field({ name, label, ...rest }) {
  const value = search.value.get(name) ?? "";
  const onInput = ({ target }) => refine({ [name]: target.value }, { replace: Boolean(value) });
  return html`<label>
    <span>${label}</span>
    <input value=${value} max="9999-12-31" autocomplete="off" autocapitalize="off" onInput=${onInput} ...${rest} />
  </label>`;
}

function Counts() {
  if (!counts.value) return null;
  const { groups, error } = counts.value;
  const isStale = !isCurrent.value || counts.value.answer !== answer.value;
  return html`<div id="counts" aria-busy=${isStale}>
    ${error && html`<p class="hint">There are no counts. ${explain(error)}</p>`}
    ${groups.day?.groups.length > 1 && html`<${Chart} days=${groups.day.groups} />`}
    ${FACETS.map((facet) => groups[facet.by] && html`<${Facet} key=${facet.by} ...${facet} ...${groups[facet.by]} />`)}
  </div>`;
}

function Facet({ label, filter, groups, remainder }) {
  const [showsAll, setShowsAll] = useState(false);
  const named = groups.filter((group) => group.value);
  if (!named.length) return null;
  const row = ({ value, count }) =>
    html`<${Button} kind="group" title=${value} aria-pressed=${search.value.has(filter, value)}
      style=${{ "--share": `${(100 * count) / named[0].count}%` }} onClick=${() => toggleFilter(filter, value)}>
      <bdi>${value}</bdi> <span>${number(count)}</span>
    <//>`;
  return html`<section class="facet" aria-label=${label}>
    <h2>${label}</h2>
    ${named.slice(0, showsAll ? undefined : GROUPS_SHOWN).map(row)}
    ${showsAll && remainder > 0 && html`<p class="hint">${number(remainder)} in others</p>`}
    ${named.length > GROUPS_SHOWN &&
      html`<${Button} kind="link" onClick=${() => setShowsAll(!showsAll)}>${showsAll ? "Fewer" : "More"}<//>`}
  </section>`;
}
