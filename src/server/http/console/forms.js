// The sender and the MQSC box.

import { follow, once } from "./actions.js";
import { ask } from "./api.js";
import { browsed } from "./browser.js";
import { find, make, say } from "./dom.js";

/** @import { Tone } from "./actions.js" */

/** The server may answer between the two halves of a double press. */
const DOUBLE_PRESS_MS = 500;

/**
 * @param {unknown[]} content What is submitted.
 * @param {() => Promise<string>} work
 * @param {(text: string, tone: Tone) => void} show
 */
function submitOnce(content, work, show) {
  return once(JSON.stringify(content), async () => {
    const pause = new Promise((resolve) => setTimeout(resolve, DOUBLE_PRESS_MS));
    show("Waiting for the server…", "note");
    await follow(work, show);
    await pause;
  });
}

/** @param {string} format @param {string} body */
function checkIsWellFormed(format, body) {
  if (format === "application/json") JSON.parse(body);
  if (format === "application/xml" && new DOMParser().parseFromString(body, format).querySelector("parsererror")) {
    throw new Error("the body is not well-formed XML");
  }
}

function send() {
  const queue = browsed();
  const format = find("format", HTMLSelectElement).value;
  const body = find("body", HTMLTextAreaElement).value;
  const query = { persistent: find("persistent", HTMLSelectElement).value, properties: JSON.stringify({ "content-type": format }) };
  const put = async () => {
    checkIsWellFormed(format, body);
    if (!queue) throw new Error("choose a queue first");
    const { id } = await ask("POST", ["queues", queue, "messages"], query, body);
    return `Sent as ${id}`;
  };
  return submitOnce([queue, query, body], put, (text, tone) => {
    const earlier = queue === browsed() ? "" : `${queue}: `;
    say("sent", earlier + (tone === "bad" ? `Not sent: ${text}` : text), tone);
  });
}

function runScript() {
  const script = find("script", HTMLTextAreaElement).value;
  /** @type {{text: string, failed: boolean}[]} */
  let replies = [];
  const run = async () => {
    ({ replies } = await ask("POST", ["mqsc"], {}, JSON.stringify({ text: script })));
    return "There is no command.";
  };
  return submitOnce([script], run, (text, tone) => {
    const shown = find("replies", HTMLPreElement);
    shown.hidden = false;
    // Replies may tell of failed commands, so they are never shown as good.
    say("replies", text, tone === "good" ? "scroll" : `scroll ${tone}`);
    if (tone === "good" && replies.length > 0) {
      shown.replaceChildren(...replies.map((reply) => make("span", reply.failed ? "bad" : "", reply.text)));
    }
  });
}

export function startForms() {
  for (const [id, submit] of Object.entries({ send, mqsc: runScript })) {
    const form = find(id, HTMLFormElement);
    form.onsubmit = (event) => {
      event.preventDefault();
      return submit();
    };
    form.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    };
  }
}
