// One row of the results.

import { computed } from "@preact/signals";
import { useMemo } from "preact/hooks";

import { brief, capitalized, count, titleOf } from "../format.js";
import { go, href, opened } from "../state/address.js";
import { html, Icon, onPlainClick, Time } from "./controls.js";
import { select } from "./keyboard.js";
import { Marked } from "./marks.js";

/** The short facts under a title. */
export function Facts({ session, children }) {
  const lock = html`<span role="img" aria-label="Private" title="Private"><${Icon} name="lock" /></span>`;
  const sources = [session.modelId, session.metadata?.repo, session.parentRef?.label];
  return html`<p class="meta">
    <span>${session.visibility === "private" && lock}<bdi>${session.owner}</bdi></span>
    <span>${count(session.messageCount, "message")}</span>
    ${sources.map((source) => source && html`<bdi>${source}</bdi>`)}
    ${session.sourceType !== "direct" && html`<span class="badge">${capitalized(session.sourceType)}</span>`}
    ${session.status === "archived" && html`<span class="badge">Archived</span>`}
    ${children}
  </p>`;
}

function Preview({ item }) {
  const { matchPreview, match, title, firstMessagePreview, firstMessageHighlights } = item;
  if (matchPreview)
    return html`<p class="preview">
      ${match && html`<span class="role ${match.role}">${capitalized(match.role)}</span>`}
      <bdi><${Marked} text=${matchPreview} highlights=${match?.highlights} /></bdi>
    </p>`;
  if (!title || !firstMessagePreview) return null;
  return html`<p class="preview opening" dir="auto">
    <${Marked} text=${firstMessagePreview} highlights=${firstMessageHighlights} />
  </p>`;
}

export function Result({ item, search }) {
  const session = { id: item.id, project: item.projectId, position: item.match?.position ?? null };
  const isOpen = useMemo(() => computed(() => opened.value?.id === item.id), [item.id]).value;
  const open = () => {
    select(item.id);
    go({ session: { ...session } });
  };
  return html`<li data-row=${item.id}>
    <a
      class="result" href=${href({ search, session })} data-id=${item.id} aria-current=${isOpen || null}
      onFocus=${() => select(item.id)} onClick=${onPlainClick(open)}
    >
      <div class="heading">
        <h2 dir="auto">
          <${Marked} text=${titleOf(item)} highlights=${item.title ? item.titleHighlights : item.firstMessageHighlights} />
        </h2>
        <${Time} at=${item.lastActivityAt} format=${brief} />
      </div>
      <${Preview} item=${item} />
      <${Facts} session=${item}>${item.tags?.map((tag) => html`<bdi class="tag">${tag}</bdi>`)}<//>
    </a>
  </li>`;
}
