// Finds a working key: from a one-time link, from this browser's storage, or by asking.

import { connect, identify, redeem, storedKey } from "./api.js";
import { byId, h } from "./dom.js";
import { ask, failure, toast } from "./feedback.js";

const ticketInAddress = () => new URLSearchParams(location.hash.slice(1)).get("ticket");
const named = (identity) => `${identity.member} in ${identity.projectId}`;
const restart = () => location.reload();

export function signOut() {
  storedKey.forget();
  restart();
}

/** Resolves to the API once a member is signed in. The address stays as it is, so a link survives. */
export async function signIn() {
  storedKey.onChange(restart);
  addEventListener("hashchange", () => ticketInAddress() && restart());
  const ticket = ticketInAddress();
  if (ticket) history.replaceState(null, "", location.pathname + location.search);

  let holder = null;
  let problem = "";
  try {
    if (storedKey.get()) holder = await holderOf(storedKey.get());
  } catch (error) {
    if (error.status !== 401) return unavailable(error);
    storedKey.forget();
    problem = "Your key no longer works. Sign in with another.";
  }
  try {
    if (ticket) holder = await choose(holder, await holderOf(await redeem(ticket)));
  } catch (error) {
    problem = error.message;
    if (holder) toast(problem);
  }
  holder ??= await askForKey(problem);
  storedKey.set(holder.key);
  return connect(holder.key, holder.identity, restart);
}

async function holderOf(key) {
  return { key, identity: await identify(key) };
}

/** Any site can link here with a ticket of its own, so a link never replaces a member without their word. */
async function choose(present, offered) {
  if (!present || JSON.stringify(present.identity) === JSON.stringify(offered.identity)) return offered;
  const text = `You are signed in as ${named(present.identity)}. This link signs you in as ${named(offered.identity)}.`;
  const agreed = await ask({ title: "Switch account?", body: h("p", null, text), confirm: "Switch", danger: true });
  return agreed ? offered : present;
}

function unavailable(error) {
  document.body.prepend(h("main", null, failure("Backscroll is not available", error, restart)));
  return new Promise(() => {});
}

function askForKey(problem) {
  const [screen, form, alert] = ["sign-in", "sign-in-form", "sign-in-problem"].map(byId);
  screen.hidden = false;
  alert.textContent = problem;
  form.elements.key.focus();
  return new Promise((resolve) =>
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const key = form.elements.key.value.trim();
      try {
        if (!/^[!-~]+$/.test(key)) throw new Error("That is not a key. Paste it whole, with nothing around it.");
        resolve(await holderOf(key));
        screen.remove();
      } catch (error) {
        alert.textContent = error.message;
      }
    }),
  );
}
