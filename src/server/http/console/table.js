// Tables that are kept up to date under the user's pointer and keyboard.

import { find, make } from "./dom.js";

/** @typedef {{key: string, cells: (Node | string)[][], marked?: boolean}} Row */

/** A table under the pointer grows no longer than this. */
const MOST_ROWS = 400;

/** @type {Set<string>} */
const released = new Set();

/**
 * Lets the next `fill` move rows under the pointer, since the user has asked for other ones.
 * @param {string} id
 */
export function release(id) {
  released.add(id);
}

/**
 * Changes only the cells that differ. Under the pointer no row moves, so a click hits what the user aimed at.
 * @param {string} id
 * @param {Row[]} rows
 */
export function fill(id, rows) {
  const body = find(id, HTMLTableSectionElement);
  const isReleased = released.delete(id);
  const restoreFocus = rememberFocus(body);
  if (body.matches(":hover") && !isReleased) updateInPlace(body, rows);
  else arrange(body, rows);
  restoreFocus();
}

/** @param {HTMLTableSectionElement} body @param {Row[]} rows */
function arrange(body, rows) {
  const wanted = new Set(rows.map((row) => row.key));
  for (const element of Array.from(body.rows)) {
    if (!wanted.has(element.dataset.key ?? "")) element.remove();
  }
  const existing = new Map([...body.rows].map((element) => [element.dataset.key, element]));
  for (const [index, row] of rows.entries()) {
    const element = existing.get(row.key) ?? make("tr");
    existing.delete(row.key);
    update(body, element, row);
    if (body.rows[index] !== element) body.insertBefore(element, body.rows[index] ?? null);
  }
  while (body.rows.length > rows.length) body.deleteRow(-1);
}

/**
 * Strikes out the rows that have gone, and adds new ones at the end.
 * @param {HTMLTableSectionElement} body
 * @param {Row[]} rows
 */
function updateInPlace(body, rows) {
  const unplaced = new Map(rows.map((row) => [row.key, row]));
  for (const element of body.rows) {
    const key = element.dataset.key ?? "";
    const row = unplaced.get(key);
    unplaced.delete(key);
    if (row) update(body, element, row);
    else strikeOut(element);
  }
  for (const row of unplaced.values()) {
    if (body.rows.length < MOST_ROWS) update(body, body.insertRow(), row);
  }
}

/** @param {HTMLTableSectionElement} body @param {HTMLTableRowElement} element @param {Row} row */
function update(body, element, { key, cells, marked }) {
  const columns = [...(body.parentElement?.querySelectorAll("th") ?? [])];
  element.dataset.key = key;
  element.className = marked ? "marked" : "";
  for (const [column, content] of cells.entries()) {
    const cell = make("td", columns[column].className, ...content);
    cell.dataset.column = columns[column].textContent ?? "";
    if (!element.cells[column]) element.append(cell);
    else if (!element.cells[column].isEqualNode(cell)) element.cells[column].replaceWith(cell);
  }
}

/** @param {HTMLTableRowElement} element */
function strikeOut(element) {
  element.className = "gone";
  for (const button of element.querySelectorAll("button")) {
    button.ariaDisabled = "true";
    button.onclick = null;
  }
}

/**
 * If the focused row goes, the focus moves to the first button of the next one, which destroys nothing.
 * @param {HTMLTableSectionElement} body
 * @returns {() => void}
 */
function rememberFocus(body) {
  const focus = body.contains(document.activeElement) ? document.activeElement : null;
  const element = focus?.closest("tr");
  if (!element) return () => {};
  const rowIndex = element.sectionRowIndex;
  const buttonIndex = [...element.querySelectorAll("button")].findIndex((button) => button === focus);
  return () => {
    if (document.activeElement === focus) return;
    const next = body.rows[Math.min(rowIndex, body.rows.length - 1)];
    const button = element.isConnected ? element.querySelectorAll("button")[buttonIndex] : next?.querySelector("button");
    button?.focus({ preventScroll: true });
  };
}
