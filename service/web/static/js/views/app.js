// The whole page: signing in, and then the top bar and the two panes.

import { useEffect, useLayoutEffect } from "preact/hooks";

import { account, signOut } from "../state/account.js";
import { go, opened } from "../state/address.js";
import * as counts from "../state/counts.js";
import { warmUp } from "../state/layouts.js";
import * as results from "../state/results.js";
import { switchTheme } from "../theme.js";
import { Button, html, Menu, onPlainClick } from "./controls.js";
import { Help } from "./help.js";
import { onKey, returnFocus } from "./keyboard.js";
import { openDialog, Overlays, toast } from "./overlays.js";
import { Results } from "./results.js";
import { SearchBox } from "./search-box.js";
import { SessionPane } from "./session.js";
import { SignIn } from "./sign-in.js";

export const Page = () => html`<${account.value ? App : SignIn} /><${Overlays} />`;

function App() {
  const session = opened.value;
  useLayoutEffect(results.follow, []);
  useEffect(counts.follow, []);
  useEffect(() => {
    addEventListener("keydown", onKey);
    // Access may have changed while the tab was out of sight.
    document.addEventListener("visibilitychange", () => document.hidden || results.refresh());
    if (!account.value.impersonatedBy) warmUp();
    if (account.value.remark) toast(account.value.remark);
  }, []);
  useLayoutEffect(() => void (session || returnFocus()), [Boolean(session)]);

  return html`<div id="app" class=${session ? "reading" : ""}>
    <header id="top">
      <a id="home" href="/" aria-label="Backscroll home" onClick=${onPlainClick(goHome)}>
        <img src="/static/icon.svg" alt="" width="28" height="28" /><span>Backscroll</span>
      </a>
      <${SearchBox} />
      <${AccountMenu} />
    </header>
    <main id="panes"><${Results} />${session && html`<${SessionPane} key=${session.id} place=${session} />`}</main>
  </div>`;
}

function goHome() {
  go({ search: new URLSearchParams(), session: null });
  results.refreshFromTop();
}

function AccountMenu() {
  const { member, projectId, impersonatedBy } = account.value;
  return html`<${Menu} id="account" aria-label="Account and settings" opener=${[...member][0].toUpperCase()}>
    <p id="identity">
      <strong>${member}</strong>
      <span>Project ${projectId}</span>
      ${impersonatedBy && html`<span>Impersonated by ${impersonatedBy}</span>`}
    </p>
    <${Button} kind="" data-key="t" onClick=${switchTheme}>Switch light and dark <kbd aria-hidden="true">t</kbd><//>
    <${Button} kind="" data-key="?" onClick=${() => openDialog(Help)}>
      Search tips and shortcuts <kbd aria-hidden="true">?</kbd>
    <//>
    <${Button} kind="" onClick=${signOut}>Sign out<//>
  <//>`;
}
