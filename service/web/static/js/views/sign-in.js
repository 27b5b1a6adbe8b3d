// What is shown until a member is signed in.

import { useEffect, useRef, useState } from "preact/hooks";

import { obstacle, signIn, signInWithKey, use } from "../state/account.js";
import { explain } from "../state/http.js";
import { Button, html, State } from "./controls.js";
import { Dialog } from "./overlays.js";

const named = (holder) => `${holder.member} in ${holder.projectId}`;

export function SignIn() {
  if (!obstacle.value) return null;
  const { outage, present, offered, problem } = obstacle.value;
  if (outage) {
    const retry = html`<${Button} onClick=${signIn}>Try again<//>`;
    return html`<main><${State} heading="Backscroll is not available" role="alert" actions=${retry}>${outage}<//></main>`;
  }
  if (!offered) return html`<${KeyForm} problem=${problem} />`;
  const [agree, decline] = [() => use(offered, present), () => use(present, offered)];
  return html`<${Dialog} title="Switch account?" confirm="Switch" danger submit=${agree} onCancel=${decline}>
    <p>You are signed in as ${named(present)}. This link signs you in as ${named(offered)}.</p>
  <//>`;
}

function KeyForm(props) {
  const [problem, setProblem] = useState(props.problem);
  const key = useRef();
  useEffect(() => key.current.focus(), []);
  const onSubmit = (event) => {
    event.preventDefault();
    signInWithKey(key.current.value.trim()).catch((error) => setProblem(explain(error)));
  };
  return html`<main id="sign-in">
    <form onSubmit=${onSubmit}>
      <img src="/static/icon.svg" alt="" width="44" height="44" />
      <h1>Sign in to Backscroll</h1>
      <p>Open the link that <code>backscroll up</code> prints, or paste a key.</p>
      <label class="field">Key<input ref=${key} type="password" required autocomplete="current-password" /></label>
      ${problem && html`<p class="problem" role="alert">${problem}</p>`}
      <button class="button primary">Sign in</button>
      <p class="hint">
        An administrator makes keys with <code>backscroll admin key</code>. Yours stays in this browser until you sign out.
      </p>
    </form>
  </main>`;
}
