// Builds elements. Strings always become text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

/** Makes an element. `onclick` and the like are listeners; false and null leave an attribute or a child out. */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "use")).setAttribute("href", `#i-${name}`);
  return svg;
}

export const button = (label, onclick, kind = "button") => h("button", { type: "button", class: kind, onclick }, label);

/** A button with an icon for a face. Pressing `key` clicks it: see keyboard.js. */
export function tool(name, label, onclick, key) {
  const title = key ? `${label} (${key})` : label;
  return h(
    "button",
    { type: "button", class: "icon-button", "aria-label": label, title, "data-key": key, onclick },
    icon(name),
  );
}

/** Whether a click on a link is one that the page should handle, rather than a request for a new tab. */
export const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);

/** Calls `onNear` when `element` comes within reach of what `root` shows. Returns a function that asks again. */
export function whenNear(element, root, onNear) {
  const observer = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && onNear(), {
    root,
    rootMargin: "600px 0px",
  });
  return () => {
    observer.unobserve(element);
    observer.observe(element);
  };
}
