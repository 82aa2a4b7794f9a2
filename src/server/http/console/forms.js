// The sender and the MQSC box.

import { ask, causeOf } from "./api.js";
import { browsed } from "./browser.js";
import { changed, find, say } from "./dom.js";

/** @param {string} format @param {string} body */
function checkIsWellFormed(format, body) {
  if (format === "application/json") JSON.parse(body);
  if (format === "application/xml" && new DOMParser().parseFromString(body, format).querySelector("parsererror")) {
    throw new Error("the body is not well-formed XML");
  }
}

async function send() {
  const [format, body] = [find("format", HTMLSelectElement).value, find("body", HTMLTextAreaElement).value];
  const query = { persistent: find("persistent", HTMLSelectElement).value, properties: JSON.stringify({ "content-type": format }) };
  try {
    checkIsWellFormed(format, body);
    if (!browsed()) throw new Error("choose a queue first");
    const { id } = await ask("POST", ["queues", browsed(), "messages"], query, body);
    say("sent", `Sent as ${id}`, "good");
  } catch (error) {
    say("sent", `Not sent: ${causeOf(error)}`, "bad");
  }
}

async function runScript() {
  const text = await ask("POST", ["mqsc"], {}, JSON.stringify({ text: find("script", HTMLTextAreaElement).value })).then(
    (/** @type {{replies: {text: string}[]}} */ { replies }) => replies.map((reply) => reply.text).join("") || "There is no command.",
    causeOf,
  );
  find("replies", HTMLPreElement).hidden = false;
  say("replies", text);
}

export function startForms() {
  for (const [id, submit] of Object.entries({ send, mqsc: runScript })) {
    const form = find(id, HTMLFormElement);
    form.onsubmit = (event) => {
      event.preventDefault();
      return submit().then(changed);
    };
    form.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    };
  }
}
