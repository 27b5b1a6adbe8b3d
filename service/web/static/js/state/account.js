// Finds a working key: from a one-time link, from this browser's storage, or by asking.

import { signal } from "@preact/signals";

import { explain, Problem, request } from "./http.js";

const KEY = "backscroll.key";
/** A link's key, from the moment its ticket is spent until it is taken into use. */
const OFFERED_KEY = "backscroll.offered";
const FAREWELL = "backscroll.farewell";

/** The key in use, with the fields of its identity. It never changes: the page restarts for another. */
export const account = signal(null);
/** What stands in the way of signing in: `{problem}`, `{outage}`, or `{present, offered}` to choose from. */
export const obstacle = signal(null);

const ticketInAddress = () => new URLSearchParams(location.hash.slice(1)).get("ticket");
const identify = async (key) => ({ key, ...(await request("GET", "/api/v1/me", { key })) });
const revoke = (key) => request("DELETE", "/api/v1/sign-ins/current", { key });
const isRefusal = (error) => [400, 401].includes(error.status);

export const restart = () => location.reload();

/** An outage spends nothing, so this can be tried again. Outside its fragment the address is left as it is. */
export async function signIn() {
  let problem = sessionStorage.getItem(FAREWELL);
  sessionStorage.removeItem(FAREWELL);
  const holderIn = async (storage, name) => {
    try {
      return storage.getItem(name) && (await identify(storage.getItem(name)));
    } catch (error) {
      if (!isRefusal(error)) throw error;
      storage.removeItem(name);
      problem = "Your key no longer works. Sign in with another.";
    }
  };
  try {
    const present = await holderIn(localStorage, KEY);
    problem = (await spendTicket()) ?? problem;
    const offered = await holderIn(sessionStorage, OFFERED_KEY);
    // Any site can link here with a ticket of its own, so a link never replaces a member without their word.
    if (present && offered && !isSame(present, offered)) obstacle.value = { present, offered };
    else if (present || offered) use(offered || present, offered && present, problem);
    else obstacle.value = { problem };
  } catch (error) {
    obstacle.value = { outage: explain(error) };
  }
}

/** Returns the reason if the ticket is refused. */
async function spendTicket() {
  const ticket = ticketInAddress();
  if (!ticket) return null;
  let refusal = null;
  try {
    sessionStorage.setItem(OFFERED_KEY, (await request("POST", "/api/v1/sign-ins", { body: { ticket } })).key);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    refusal = "This sign-in link was used already, or has expired. Ask for another.";
  }
  history.replaceState(history.state, "", location.pathname + location.search);
  return refusal;
}

function isSame(...holders) {
  return new Set(holders.map(({ key, ...identity }) => JSON.stringify(identity))).size === 1;
}

/** `dropped` is a sign-in that this one replaces. `remark` is for the member to see once the page is up. */
export function use(holder, dropped, remark) {
  localStorage.setItem(KEY, holder.key);
  sessionStorage.removeItem(OFFERED_KEY);
  if (dropped) revoke(dropped.key).catch(() => {});
  account.value = { ...holder, remark };
}

export async function signInWithKey(key) {
  if (!/^[!-~]+$/.test(key)) throw new Problem("That is not a key. Paste it whole, with nothing around it.");
  use(await identify(key));
}

/** The browser forgets the key first, whatever the server then says. */
export async function signOut() {
  localStorage.removeItem(KEY);
  sessionStorage.clear();
  try {
    await revoke(account.value.key);
  } catch (error) {
    if (!error.status || error.status >= 500)
      sessionStorage.setItem(FAREWELL, "This browser has forgotten your key, but the server could not be told.");
  }
  restart();
}

// Only other tabs raise this event.
addEventListener("storage", ({ key }) => {
  if (key !== KEY && key !== null) return;
  sessionStorage.clear();
  restart();
});
addEventListener("hashchange", () => ticketInAddress() && restart());
