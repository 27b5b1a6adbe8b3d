// The left pane: the results, what they say about themselves, and the filters.

import { useLayoutEffect, useState } from "preact/hooks";

import { count } from "../format.js";
import { account } from "../state/account.js";
import { placeIn, refine, rememberPlace, search } from "../state/address.js";
import { counts } from "../state/counts.js";
import * as results from "../state/results.js";
import { applies, clearFilters, filtersOf } from "../state/search.js";
import { BulkMenu } from "./bulk.js";
import { Button, Failure, html, Icon, Placeholders } from "./controls.js";
import { ActiveFilters, Filters } from "./filters.js";
import { Result } from "./result.js";
import { NoResults, PagingProblem, Remarks } from "./result-notices.js";
import { Edge, useScroller } from "./scrolling.js";

const WORTH_AN_ENDING = 25;

export function Results() {
  const [showsFilters, setShowsFilters] = useState(false);
  const canChange = !account.value.impersonatedBy && results.isCurrent.value && results.items.value.length > 0;
  return html`<section id="list" aria-label="Results" aria-busy=${results.isSlow.value}>
    <div class=${showsFilters ? "filtering" : ""}>
      <div id="summary">
        <${Total} />
        <${Order} />
        <${Button} kind="chip" id="show-filters" aria-expanded=${showsFilters} aria-controls="filters"
          onClick=${() => setShowsFilters(!showsFilters)}><${Icon} name="filter" /><span>Filters</span><//>
        <${BulkMenu} disabled=${!canChange} />
      </div>
      <${Filters} />
      <${Rows} />
    </div>
  </section>`;
}

function heading(answer) {
  if (!answer || results.isSlow.value) return "Searching…";
  if (answer.error) return "Sessions";
  const total = answer.page.total ?? (counts.value?.answer === answer ? counts.value.groups.day?.total : null);
  return total == null ? "Latest sessions" : count(total, "session");
}

function Total() {
  const answer = results.answer.value;
  const prefix = !results.isSlow.value && answer?.prefix;
  return html`<h1 id="total" aria-live="polite">${heading(answer)}</h1>
    <p id="aside" class="hint">${prefix && `for “${prefix}…”`}</p>`;
}

function Order() {
  if (!applies("sort", search.value)) return null;
  const onInput = ({ target }) => refine({ sort: target.value });
  return html`<select aria-label="Order" value=${search.value.get("sort") ?? ""} onInput=${onInput}>
    <option value="">Best</option>
    <option value="recent">Latest</option>
  </select>`;
}

function Rows() {
  const [answer, items] = [results.answer.value, results.items.value];
  const scroller = useScroller((place) => {
    const isAtTop = !scroller.element.scrollTop;
    if (results.isCurrent.peek() && items.length) rememberPlace("results", isAtTop ? null : place);
  });
  useLayoutEffect(() => scroller.restore(placeIn("results")), [answer]);
  return html`<div id="scroller" ref=${scroller.attach}>
    <div>
      <${ActiveFilters} />
      <div id="notices" aria-live="polite">${answer?.page && html`<${Remarks} answer=${answer} />`}</div>
      <ol id="results">
        ${items.map((item) => html`<${Result} key=${item.id} item=${item} search=${answer.search} />`)}
      </ol>
      <${Edge} scroller=${scroller} onNear=${results.loadMore} watch=${[items]}><${Ending} /><//>
    </div>
  </div>`;
}

function Ending() {
  const [answer, shown] = [results.answer.value, results.items.value.length];
  if (!answer) return html`<${Placeholders} rows=${5} />`;
  if (answer.error)
    return html`<${Failure} heading="The search failed" error=${answer.error} retry=${() => results.refresh()}>
      ${filtersOf(answer.search).length > 0 && html`<${Button} onClick=${clearFilters}>Clear filters<//>`}
    <//>`;
  if (results.pagingError.value) return html`<${PagingProblem} error=${results.pagingError.value} />`;
  if (results.hasMore.value) return html`<${Placeholders} rows=${1} />`;
  if (!shown) return html`<${NoResults} search=${answer.search} />`;
  return shown > WORTH_AN_ENDING && html`<p class="hint">That is all ${count(shown, "session")}.</p>`;
}
