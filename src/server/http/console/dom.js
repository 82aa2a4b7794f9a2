// Changing the page. Everything from the server goes in as text.

import { causeOf } from "./api.js";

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

/** @type {number | undefined} */
let noticeTimer;

/**
 * Does what a button asks, shows how that went, and has the page brought up to date.
 * @param {() => Promise<string>} work
 */
export async function act(work) {
  const [text, tone] = await work().then((done) => [done, "good"], (error) => [causeOf(error), "bad"]);
  clearTimeout(noticeTimer);
  say("notice", text, tone);
  noticeTimer = setTimeout(() => say("notice", ""), tone === "bad" ? 15000 : 5000);
  changed();
}

export const changed = () => dispatchEvent(new Event("changed"));

/**
 * @param {string} question
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, verb) {
  const dialog = find("confirm", HTMLDialogElement);
  say("question", question);
  say("agree", verb);
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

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

/**
 * Brings a table up to date, changing only the cells that differ, and keeps the keyboard's place in it.
 * @param {string} id
 * @param {{key: string, cells: (Node | string)[][], marked?: boolean}[]} rows
 */
export function fill(id, rows) {
  const body = find(id, HTMLTableSectionElement);
  const columns = [...(body.parentElement?.querySelectorAll("th") ?? [])];
  const focus = body.contains(document.activeElement) ? document.activeElement : null;
  const focusRow = focus?.closest("tr");
  const place = { row: focusRow?.sectionRowIndex ?? 0, button: [...(focusRow?.querySelectorAll("button") ?? [])] };
  const wanted = new Set(rows.map((row) => row.key));
  for (const row of Array.from(body.rows)) if (!wanted.has(row.dataset.key ?? "")) row.remove();
  const existing = new Map([...body.rows].map((row) => [row.dataset.key, row]));

  rows.forEach(({ key, cells, marked }, index) => {
    const row = existing.get(key) ?? make("tr");
    existing.delete(key);
    row.dataset.key = key;
    row.classList.toggle("marked", marked ?? false);
    cells.forEach((content, column) => {
      const cell = make("td", columns[column].className, ...content);
      cell.dataset.column = columns[column].textContent ?? "";
      if (!row.cells[column]) row.append(cell);
      else if (!row.cells[column].isEqualNode(cell)) row.cells[column].replaceWith(cell);
    });
    if (body.rows[index] !== row) body.insertBefore(row, body.rows[index] ?? null);
  });
  while (body.rows.length > rows.length) body.deleteRow(-1);

  if (focus && document.activeElement !== focus) {
    const stays = focusRow?.isConnected;
    const buttons = (stays ? focusRow : body.rows[Math.min(place.row, rows.length - 1)])?.querySelectorAll("button");
    buttons?.[stays ? place.button.findIndex((button) => button === focus) : 0]?.focus({ preventScroll: true });
  }
}
