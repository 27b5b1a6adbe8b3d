// Starts the page.

import * as address from "./address.js";
import { byId, fill, h, isPlainClick } from "./dom.js";
import { startKeyboard } from "./keyboard.js";
import { warmUp } from "./markdown.js";
import { Results } from "./results.js";
import { startSearchForm } from "./search-form.js";
import { SessionPane } from "./session.js";
import { signIn, signOut } from "./sign-in.js";
import { switchTheme } from "./theme.js";

function startMenu({ member, projectId, impersonatedBy }) {
  byId("account").textContent = [...member][0].toUpperCase();
  const impersonation = impersonatedBy && h("span", null, `Impersonated by ${impersonatedBy}`);
  fill(byId("identity"), h("strong", null, member), h("span", null, `Project ${projectId}`), impersonation);
  byId("menu").addEventListener("click", (event) => event.target.closest("button") && byId("menu").hidePopover());
  byId("switch-theme").addEventListener("click", switchTheme);
  byId("show-help").addEventListener("click", () => byId("help").showModal());
  byId("sign-out").addEventListener("click", signOut);
  byId("home").addEventListener("click", (event) => {
    if (!isPlainClick(event)) return;
    event.preventDefault();
    address.go({ search: {}, session: null });
  });
}

const api = await signIn();
byId("app").hidden = false;
startMenu(api.identity);
warmUp(api);

const results = new Results(api);
const form = startSearchForm(api.identity, results);
startKeyboard(form, results);

let pane = null;
address.watch("search", (search) => results.show(search));
address.watch("session", (session) => {
  const wasOpen = Boolean(pane);
  pane?.close();
  pane = session && new SessionPane(api, session, results);
  results.select(session?.id);
  if (!session && !(wasOpen && results.move(0))) form.focus();
});
