// One message: its row, its buttons and its viewer. Each button keeps the queue and place that it was made for.

import { act, notify } from "./actions.js";
import { Refusal, ask, causeOf } from "./api.js";
import { button, find, make, say } from "./dom.js";
import { counted, hex, moment, size, span, visible } from "./text.js";

/** @import { Message, Page } from "./api.js" */

export const PREVIEW_BYTES = 160;
const PREVIEW_HEX_BYTES = 16;
const VIEW_BYTES = 64 * 1024;
/** Of one property. */
const VIEW_CHARACTERS = 4000;
const NO_MESSAGE = 2033;
const NOT_THERE = "That message is no longer where it was listed.";

/** @param {Message} message */
export const isPoison = ({ properties }) => "plexq.origin" in properties && !("plexq.due" in properties);

/** @param {Message} message */
function previewOf({ text, base64, bytes }) {
  if (text === undefined) return `binary: ${hex(base64 ?? "", PREVIEW_HEX_BYTES)}${bytes > PREVIEW_HEX_BYTES ? " …" : ""}`;
  return visible(text.slice(0, PREVIEW_BYTES)) + (bytes > PREVIEW_BYTES ? " …" : "");
}

/** @param {string} queue @param {Message} message */
export function messageRow(queue, message) {
  const { id, place, lock, lock_ms, bytes } = message;
  const hold = lock ? button("Return", id, () => unlock(queue, message, lock)) : button("Lock", id, () => lockUp(queue, message));
  const actions = make("span", "actions", hold, button("Delete", id, () => remove(queue, message), "danger"));
  // A row's buttons are replaced only when they differ, and these depend on the lock.
  actions.dataset.lock = lock ?? "";
  if (isPoison(message) && !lock) actions.append(button("Send back", id, () => sendOneBack(queue, message)));

  const kind = `${message.persistent ? "persistent" : "non-persistent"}, ${size(bytes)}`;
  const cells = [
    [button(id, "", () => view(queue, place).catch((error) => notify(causeOf(error), "bad")), "link")],
    [moment(message.put_time)],
    [kind, make("small", "", lock ? `locked for ${span((lock_ms ?? 0) / 1000)}` : "")],
    [previewOf(message)],
    [actions],
  ];
  return { key: place, marked: Boolean(lock), cells };
}

/** @param {string} queue @param {Message} message */
function lockUp(queue, { id, place }) {
  return act({ verb: "Lock", subject: id, key: place }, async () => {
    await ask("POST", ["queues", queue, "locks"], { place }).catch((error) => {
      throw error instanceof Refusal && error.reason === NO_MESSAGE ? new Refusal(`${NOT_THERE} Nothing is locked.`) : error;
    });
    return `Message ${id} is hidden from consumers.`;
  });
}

/** @param {string} queue @param {Message} message @param {string} lock */
function unlock(queue, { id, place }, lock) {
  return act({ verb: "Return", subject: id, key: place }, async () => {
    await ask("DELETE", ["queues", queue, "locks", lock]);
    return `Message ${id} is no longer locked.`;
  });
}

/** @param {string} queue @param {Message} message */
function remove(queue, message) {
  const { id, place, lock } = message;
  const question = `Delete message ${id} from ${queue}? This cannot be undone.`;
  return act({ verb: "Delete", subject: id, key: place, question, excerpt: previewOf(message) }, async () => {
    if (lock) {
      await ask("DELETE", ["queues", queue, "locks", lock], { remove: "true" });
    } else {
      const { messages } = await ask("DELETE", ["queues", queue, "messages"], { place, preview: 0 });
      if (messages.length === 0) throw new Refusal(`${NOT_THERE} Nothing is deleted.`);
    }
    return `Message ${id} is deleted.`;
  });
}

/** @param {string} queue @param {Message} message */
function sendOneBack(queue, message) {
  const { id, place, properties } = message;
  const question = `Send message ${id} back to ${visible(properties["plexq.origin"].slice(0, 48))}, for new attempts?`;
  const action = { verb: "Send back", subject: id, key: place, question, excerpt: previewOf(message) };
  return act(action, () => sendBack(queue, { place }));
}

/** @param {string} queue @param {{place?: string, id?: string}} only */
export async function sendBack(queue, only) {
  const { sent, refused, cause, without_origin } = await ask("POST", ["queues", queue, "send-back"], only);
  if (only.place && sent + refused + without_origin === 0) throw new Refusal(`${NOT_THERE} Nothing is sent back.`);
  const left = without_origin > 0 ? ` ${counted(without_origin, "message")} left, naming no queue to go back to.` : "";
  const done = `${counted(sent, "message")} sent back.${left}`;
  if (refused > 0) throw new Refusal(`${done} ${counted(refused, "message")} refused, the first by ${cause}`);
  return done;
}

/** @param {string} queue @param {string} place */
async function view(queue, place) {
  /** @type {Page[]} */
  const pages = await Promise.all([
    ask("GET", ["queues", queue, "messages"], { place, preview: VIEW_BYTES }),
    ask("GET", ["queues", queue, "locks"], { place }),
  ]);
  const [message] = pages.flatMap((page) => page.messages);
  if (!message) throw new Refusal(NOT_THERE);
  const fields = [
    ["Id", message.id],
    ["Correlation id", message.correl_id],
    ["Put", `${moment(message.put_time)} UTC`],
    ["Persistence", message.persistent ? "persistent" : "non-persistent"],
    ["Size", counted(message.bytes, "byte")],
    ["Priority", message.priority],
    ["Back-outs", message.backout_count],
    ["Expires in", message.expiry_ms === null ? null : span(message.expiry_ms / 1000)],
    ["Reply to", message.reply_to],
    ...Object.entries(message.properties),
  ].filter(([, value]) => value !== null);
  const terms = fields.flatMap(([name, value]) => [make("dt", "", shownField(name)), make("dd", "", shownField(value))]);
  find("descriptor", HTMLElement).replaceChildren(...terms);
  say("content", message.text === undefined ? hex(message.base64 ?? "", VIEW_BYTES) : visible(message.text));
  say("content-note", message.bytes > VIEW_BYTES ? `These are the first ${size(VIEW_BYTES)} of ${size(message.bytes)}.` : "");
  find("viewer", HTMLDialogElement).showModal();
}

/** @param {unknown} value */
function shownField(value) {
  const text = String(value);
  if (text.length <= VIEW_CHARACTERS) return visible(text);
  return `${visible(text.slice(0, VIEW_CHARACTERS))} … and ${counted(text.length - VIEW_CHARACTERS, "more character")}`;
}
