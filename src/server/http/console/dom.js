// Changing the page. Everything from the server goes in as text.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (element instanceof kind) return element;
  throw new Error(`the page has no ${id}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves the same text alone, so that a selection lasts and a screen reader does not repeat it.
 * @param {string} id
 * @param {string} text
 * @param {string} [className]
 */
export function say(id, text, className) {
  const element = find(id, HTMLElement);
  if (element.textContent !== text) element.textContent = text;
  if (className !== undefined) element.className = className;
}

export const changed = () => dispatchEvent(new Event("changed"));

/**
 * One that is off stays focusable, so that the keyboard keeps its place when a press turns it off.
 * @param {string} text
 * @param {string} subject What it acts on, for a screen reader.
 * @param {(() => unknown) | false} press
 * @param {string} className
 */
export function button(text, subject, press, className = "") {
  const element = make("button", className, text);
  element.ariaLabel = `${text} ${subject}`.trim();
  element.ariaDisabled = String(!press);
  element.onclick = press || null;
  return element;
}
