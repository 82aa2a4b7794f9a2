// The server's routes, and the shapes of their answers.

/**
 * @typedef {{name: string, active: boolean, linked: boolean, connections: number}} Member
 * @typedef {{name: string, recover: boolean, encrypt: boolean, state: string, available: boolean, bytes: number,
 *   messages: number, fullness: number, backup_age_s: number | null}} Structure
 * @typedef {{name: string, structure: string, description: string, depth: number, uncommitted_gets: number,
 *   locked: number, input_handles: number}} Queue
 * @typedef {{group: string, started: string, members: Member[], structures: Structure[], queues: Queue[],
 *   more_queues: boolean}} Status
 * @typedef {{time: string, id: string | null, text: string, alert: boolean}} GroupEvent
 * @typedef {{id: string, place: string, correl_id: string | null, put_time: string, persistent: boolean, priority: number,
 *   backout_count: number, expiry_ms: number | null, reply_to: string | null, properties: Record<string, string>,
 *   bytes: number, text?: string, base64?: string, lock?: string, lock_ms?: number}} Message
 * @typedef {{messages: Message[], more?: boolean}} Page
 */

/** A request that the server refused. Its message starts with MQ's reason code, if there is one. */
export class Refusal extends Error {
  status = 0;
}

/**
 * @param {string} method
 * @param {string[]} path The segments below /plexq/v1.
 * @param {Record<string, string | number | undefined>} query What is undefined or empty is left out.
 * @param {string} [body]
 * @returns {Promise<any>}
 */
export async function ask(method, path, query = {}, body) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const url = new URL(`plexq/v1/${path.map(encodeURIComponent).join("/")}`, location.origin + location.pathname);
  url.search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  const request = { method, body, headers: { "ibm-mq-rest-csrf-token": "console" } };
  const response = await fetch(url, request).catch(() => Promise.reject(new Refusal("the server does not answer")));
  const answer = response.status === 204 ? {} : await response.json();
  if (response.ok) return answer;
  throw Object.assign(new Refusal(answer.error[0].explanation), { status: response.status });
}

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof Error ? error.message : String(error));
