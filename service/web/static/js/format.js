// Words for numbers, times and sessions.

import { h } from "./dom.js";

const formatter = (options) => new Intl.DateTimeFormat(undefined, options).format;
const shortDate = formatter({ month: "short", day: "numeric" });
const dateWithYear = formatter({ dateStyle: "medium" });
const numbers = new Intl.NumberFormat();

export const clock = formatter({ timeStyle: "short" });
export const day = formatter({ dateStyle: "full" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "medium" });

export const count = (number, noun) => `${numbers.format(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capitalized = (word) => word[0].toUpperCase() + word.slice(1);
export const titleOf = (session) => session.title || session.firstMessagePreview || "Untitled session";

/** The shortest form that tells a time apart: the hour today, the date this year, or else the year too. */
export function brief(at) {
  const [then, now] = [new Date(at), new Date()];
  if (then.toDateString() === now.toDateString()) return clock(at);
  return then.getFullYear() === now.getFullYear() ? shortDate(at) : dateWithYear(at);
}

export const time = (at, format) => h("time", { datetime: new Date(at).toISOString(), title: moment(at) }, format(at));
