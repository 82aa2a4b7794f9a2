// The server's routes, and the shapes of their answers.

/**
 * @typedef {{name: string, active: boolean, linked: boolean, lost_links: number, connections: number}} Member
 * @typedef {{name: string, recover: boolean, encrypt: boolean, state: string, available: boolean, bytes: number,
 *   failed_data_sets: string[], messages: number, fullness: number, backup_age_s: number | null}} Structure
 * @typedef {{name: string, structure: string | null, member: string | null, description: string, depth: number, uncommitted_gets: number,
 *   locked: number, input_handles: number}} Queue
 * @typedef {{group: string, role: string, started: string, members: Member[], structures: Structure[], queues: Queue[],
 *   more_queues: boolean}} Status
 * @typedef {{time: string, kind: string, id: string | null, text: string, alert: boolean}} GroupEvent
 * @typedef {{id: string, place: string, correl_id: string | null, put_time: string, persistent: boolean, priority: number,
 *   backout_count: number, expiry_ms: number | null, reply_to: string | null, properties: Record<string, string>,
 *   bytes: number, text?: string, base64?: string, lock?: string, lock_ms?: number}} Message
 * @typedef {{time: string, type: string, text: string, reason?: number, answered?: boolean}} TraceEntry
 * @typedef {{messages: Message[], more?: boolean, available?: number | null}} Page
 */

/** After this long with no answer, the page says that it does not know. */
export const PATIENCE_MS = 3000;
/** A reading is given up, so that another can be tried. A change is waited for, since its answer tells the outcome. */
const READING_LIMIT_MS = 15000;
const CONNECTION_BROKEN = 2009;
export const FORBIDDEN = 403;
/** The status for a request that has come before. */
const REPEATED = 412;

/** A request that the server refused. Its message starts with MQ's reason code, if there is one. */
export class Refusal extends Error {
  status = 0;
  reason = 0;
}

/** A request that may or may not have been carried out. */
export class OutcomeUnknown extends Error {}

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
  const request = method === "GET" ? { signal: AbortSignal.timeout(READING_LIMIT_MS) } : change(method, body);
  const response = await fetch(url, request).catch(() => Promise.reject(new OutcomeUnknown("the server gave no answer")));
  if (response.status === 204) return {};
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer) return answer;
  const error = answer?.error?.[0];
  if (!error || response.status === REPEATED) throw new OutcomeUnknown("the server's answer was lost");
  if (error.reasonCode === CONNECTION_BROKEN) throw new OutcomeUnknown(error.explanation);
  throw Object.assign(new Refusal(error.explanation), { status: response.status, reason: error.reasonCode });
}

/**
 * The browser sends a request again if its connection breaks before the answer. The id has it carried out only once.
 * @param {string} method
 * @param {string} [body]
 */
function change(method, body) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return { method, body, headers: { "ibm-mq-rest-csrf-token": "console", "plexq-request-id": id } };
}

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof Error ? error.message : String(error));
