// Starts the page. `state/` holds what is true and talks to the server; `views/` draws it, and keeps no copy.

import { render } from "preact";

import { signIn } from "./state/account.js";
import { Page } from "./views/app.js";
import { html } from "./views/controls.js";

render(html`<${Page} />`, document.getElementById("root"));
signIn();
