// How many of the results started when. A bar is a filter.

import { count, date, isoDate, midnight, month } from "../format.js";
import { refine } from "../state/address.js";
import { Button, html } from "./controls.js";

const MOST_BARS = 32;

const shifted = (at, days) => new Date(at.getFullYear(), at.getMonth(), at.getDate() + days);
const months = (length, name) => ({
  start: (at, step) => new Date(at.getFullYear(), (Math.floor(at.getMonth() / length) + step) * length, 1),
  name,
});
const years = (length, name) => ({
  start: (at, step) => new Date((Math.floor(at.getFullYear() / length) + step) * length, 0, 1),
  name,
});

/** Finest first. `start(at, step)` is the start of the period that comes `step` after the one that holds `at`. */
const PERIODS = [
  { start: shifted, name: date },
  { start: (at, step) => shifted(at, 7 * step - ((at.getDay() + 6) % 7)), name: (at) => `Week of ${date(at)}` },
  months(1, month),
  months(3, (at) => `Quarter from ${month(at)}`),
  years(1, (at) => at.getFullYear()),
  years(10, (at) => `Decade from ${at.getFullYear()}`),
  years(500, (at) => `From ${at.getFullYear()}`),
];

function barsOf(days) {
  const [first, last] = [days[0].at, days.at(-1).at];
  const { start, name } = PERIODS.find(({ start }) => start(first, MOST_BARS) > last) ?? PERIODS.at(-1);
  const bars = [];
  for (let step = 0; start(first, step) <= last; step++) {
    const [from, until] = [start(first, step), start(first, step + 1)];
    const total = days.reduce((sum, day) => sum + (day.at >= from && day.at < until ? day.count : 0), 0);
    bars.push({ name: name(from), total, filter: { from: isoDate(from), to: isoDate(shifted(until, -1)) } });
  }
  return bars;
}

export function Chart(props) {
  const days = props.days.map(({ value, count }) => ({ at: midnight(value), count }));
  const bars = barsOf(days);
  const highest = Math.max(...bars.map((bar) => bar.total));
  const bar = ({ name, total, filter }) => {
    const label = `${name}: ${count(total, "session")}`;
    return html`<${Button} kind="bar" aria-label=${label} title=${label} disabled=${!total}
      style=${{ "--share": `${(100 * total) / highest}%` }} onClick=${() => refine({ ...filter, started: null })} />`;
  };
  return html`<section class="facet chart" aria-label="Over time">
    <h2>Over time</h2>
    <div class="bars">${bars.map(bar)}</div>
    <p class="hint"><span>${date(days[0].at)}</span><span>${date(days.at(-1).at)}</span></p>
  </section>`;
}
