// Words for numbers, times and sessions.

const formatter = (options) => new Intl.DateTimeFormat(undefined, options).format;
const shortDate = formatter({ month: "short", day: "numeric" });

export const number = new Intl.NumberFormat().format;
export const clock = formatter({ timeStyle: "short" });
export const date = formatter({ dateStyle: "medium" });
export const month = formatter({ month: "short", year: "numeric" });
export const day = formatter({ dateStyle: "full" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "medium" });

export const count = (amount, noun, plural = `${noun}s`) => `${number(amount)} ${amount === 1 ? noun : plural}`;
export const listed = (words) => new Intl.ListFormat("en").format(words);
export const capitalized = (word) => word[0].toUpperCase() + word.slice(1);
export const titleOf = (session) => session.title || session.firstMessagePreview || "Untitled session";

/** The shortest form that tells a time apart: the hour today, the date this year, or else the year too. */
export function brief(at) {
  const [then, now] = [new Date(at), new Date()];
  if (then.toDateString() === now.toDateString()) return clock(at);
  return then.getFullYear() === now.getFullYear() ? shortDate(at) : date(at);
}

/** The start of a date such as 2026-03-01 in the reader's time zone, and the reverse. */
export const midnight = (isoDate) => new Date(`${isoDate}T00:00`);
export const isoDate = (at) => new Date(at - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
