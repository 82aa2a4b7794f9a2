// What a press does: it asks if it must, acts once, and says how that went.

import { OutcomeUnknown, PATIENCE_MS, causeOf } from "./api.js";
import { changed, find, say } from "./dom.js";

/** @typedef {"good" | "bad" | "note" | "unknown"} Tone */

/** @type {Set<string>} */
const underWay = new Set();
/** @type {number | undefined} */
let noticeTimer;

/**
 * Does nothing while work with the same key is under way.
 * @param {string} key
 * @param {() => Promise<unknown>} work
 */
export async function once(key, work) {
  if (underWay.has(key)) return;
  underWay.add(key);
  await work().finally(() => underWay.delete(key));
}

/**
 * Shows how a change goes, and has the page brought up to date. A late answer replaces the doubt.
 * @param {() => Promise<string>} work
 * @param {(text: string, tone: Tone) => void} show
 */
export async function follow(work, show) {
  const doubt = setTimeout(() => show("Outcome unknown: the server has not answered yet.", "unknown"), PATIENCE_MS);
  try {
    show(await work(), "good");
  } catch (error) {
    if (error instanceof OutcomeUnknown) show(`Outcome unknown: ${error.message}. Look before you try again.`, "unknown");
    else show(causeOf(error), "bad");
  }
  clearTimeout(doubt);
  changed();
}

/**
 * A doubt stays until the next notice.
 * @param {string} text
 * @param {Tone} tone
 */
export function notify(text, tone) {
  clearTimeout(noticeTimer);
  say("notice", text, tone);
  if (tone !== "unknown") noticeTimer = setTimeout(() => say("notice", ""), tone === "bad" ? 15000 : 5000);
}

/**
 * @param {{verb: string, subject: string, key?: string, question?: string, excerpt?: string}} action
 *   With a question it asks first. A key tells apart subjects that have one name.
 * @param {() => Promise<string>} work
 */
export async function act({ verb, subject, key = subject, question, excerpt = "" }, work) {
  if (question && !(await confirmed(question, excerpt, verb))) return;
  /** @type {(text: string, tone: Tone) => void} */
  const show = (text, tone) => notify(tone === "unknown" ? `${verb} ${subject}. ${text}` : text, tone);
  await once(`${verb} ${key}`, () => follow(work, show));
}

/**
 * @param {string} question
 * @param {string} excerpt
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
function confirmed(question, excerpt, verb) {
  const dialog = find("confirm", HTMLDialogElement);
  if (dialog.open) return Promise.resolve(false);
  say("question", question);
  say("excerpt", excerpt);
  say("agree", verb);
  dialog.showModal();
  // The dialog's own `close` event comes late, and could answer the next question.
  return new Promise((resolve) => {
    dialog.onsubmit = (event) => resolve(event.submitter?.id === "agree");
    dialog.oncancel = () => resolve(false);
  });
}

/** The second click of a double click, or a key that is held down, would press whatever has come to be there. */
export function ignoreRepeatedPresses() {
  const ignore = (/** @type {Event} */ event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  const isOnButton = (/** @type {Event} */ { target }) => target instanceof Element && target.closest("button:not(.paging)");
  const onClick = (/** @type {MouseEvent} */ event) => {
    if (event.detail > 1 && isOnButton(event)) ignore(event);
  };
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    if (event.repeat && event.key === "Enter" && (event.ctrlKey || event.metaKey || isOnButton(event))) ignore(event);
  };
  // Behind a question, the second press would select its first word and take the focus from its buttons.
  const onPress = (/** @type {MouseEvent} */ event) => {
    if (event.detail > 1 && event.target instanceof HTMLDialogElement) ignore(event);
  };
  addEventListener("mousedown", onPress, { capture: true });
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKey, { capture: true });
}
