// Requests to the broker's API. A part of the console may keep its own in another module, made with call, reader and url.

import { query } from "./route.js";

/**
 * @import { Params } from "./route.js"
 * @import * as T from "./types.js"
 * @typedef {{group: string, address: string}} Place A queue, a durable subscriber or a topic.
 * @typedef {{group: string, name: string}} Named
 */

const readPatienceMillis = 20_000;

// Relative to the page, so that a proxy may add a prefix, and without any login that was typed into its address.
const root = new URL(".", location.origin + location.pathname);

let skewMillis = 0;

/** The time by the broker's clock, in epoch ms. */
export const now = () => Date.now() + skewMillis;

/** @type {Map<string, string>} What a cluster's answers have left out, and why, since this was last cleared. */
export const gaps = new Map();

/**
 * `out` says that the log-in page is shown, and `turn` counts the log-ins and log-outs. `active` says that the
 * operator has done something since the last request: the broker counts no other request as a use of the session.
 */
export const admission = { out: false, turn: 0, active: true };

/** A request that failed. Its status is 0 if no answer came. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {{path: string[], problem: string}} [mistake] The one place in the request that it was refused for.
   */
  constructor(status, message, mistake) {
    super(message);
    this.mistake = mistake;
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {Params} params
 */
export const url = (path, params) => new URL(path + query(params), new URL("api/v1/", root)).href;

/**
 * @template Answer
 * @param {string} method
 * @param {string} path
 * @param {Params} params
 * @param {object} [body] A Blob is sent as it is, and anything else as JSON.
 * @returns {Promise<Answer>}
 */
export async function call(method, path, params, body) {
  const reads = method === "GET";
  const { turn, active } = admission;
  admission.active = false;
  const response = await fetch(url(path, params), {
    method,
    cache: "no-store",
    headers: { "Actormq-Console": active ? "active" : "idle", ...(body && { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" }) },
    body: body instanceof Blob ? body : body && JSON.stringify(body),
    signal: reads ? AbortSignal.timeout(readPatienceMillis) : null, // a purge may rightly take longer
  }).catch(() => {
    throw new Failure(0, reads ? "the broker does not answer" : "the broker did not answer, so this may or may not have been done");
  });
  const skew = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  skewMillis = Math.abs(skew) > 2000 ? skew : 0; // the header has only whole seconds
  const answer = response.headers.get("Content-Type")?.includes("json") ? await response.json() : await response.text();
  if (turn !== admission.turn) throw new Failure(401, "the session has ended"); // and this answer was for that one
  if (response.status === 401) dispatchEvent(new CustomEvent("loggedout", { detail: answer.error }));
  if (!response.ok) throw new Failure(response.status, answer.error ?? `the broker answered ${response.status} ${response.statusText}`, answer.mistake);
  for (const gap of answer.missing ?? []) gaps.set(gap.group ? `group ${gap.group}` : `node ${gap.node}`, gap.reason);
  return answer;
}

/**
 * @template Answer
 * @param {string} path
 * @returns {(params: Params) => Promise<Answer>}
 */
export const reader = (path) => (params) => call("GET", path, params);

/** @type {(params: Params) => Promise<T.Operator>} */
export const whoami = reader("whoami");
/** @type {(params: Params) => Promise<T.Overview>} */
export const overview = reader("overview");
/** @type {(params: Params) => Promise<{items: T.Point[]}>} */
export const history = reader("history");
/** @type {(params: Params) => Promise<T.Disk>} */
export const disk = reader("disk");
/** @type {(params: Params) => Promise<T.List<T.Group>>} */
export const groups = reader("groups");
/** @type {(params: Params) => Promise<T.List<T.Backlog>>} */
export const queues = reader("queues");
/** @type {(params: Params) => Promise<T.List<T.Backlog>>} */
export const subscribers = reader("subscribers");
/** @type {(params: Params) => Promise<T.Backlog>} */
export const backlog = reader("backlog");
/** @type {(params: Params) => Promise<T.List<T.Topic>>} */
export const topics = reader("topics");
/** @type {(params: Params) => Promise<T.List<T.Bridge>>} */
export const bridges = reader("bridges");
/** @type {(params: Params) => Promise<T.Messages>} */
export const messages = reader("messages");
/** @type {(params: Params) => Promise<T.Messages>} */
export const retained = reader("retained");
/** @type {(params: Params) => Promise<T.List<T.Client>>} */
export const clients = reader("clients");
/** @type {(params: Params) => Promise<T.Client>} */
export const client = reader("client");
/** @type {(params: Params) => Promise<T.Trace>} */
export const trace = reader("trace");
/** @type {(params: Params) => Promise<T.Actor>} */
export const actors = reader("actors");
/** @type {(params: Params) => Promise<T.Cluster>} */
export const cluster = reader("cluster");

/** @type {(kind: "queue" | "topic", named: Named) => Promise<unknown>} */
export const create = (kind, { group, name }) => call("POST", `${kind}s`, { group }, { name });

/** @type {(group: string, subscription: {client_id: string, name: string, topic: string, selector: string}) => Promise<T.Backlog>} */
export const subscribe = (group, subscription) => call("POST", "subscribers", { group }, subscription);

/** @type {(place: Place, paused: boolean) => Promise<unknown>} */
export const setPaused = ({ group, address }, paused) => call("PATCH", "backlog", { group, address }, { paused });

/** @type {(group: string, message: T.NewMessage) => Promise<{id: string}>} */
export const send = (group, message) => call("POST", "messages", { group }, message);

/** @type {(verb: "delete" | "move" | "retry", place: Place, choice: T.Choice) => Promise<T.Outcome>} */
export const changeMessages = (verb, { group, address }, choice) => call("POST", `messages/${verb}`, { group, address }, choice);

/** @type {(client: Named) => Promise<unknown>} */
export const disconnect = ({ group, name }) => call("POST", "client/disconnect", { group, name });

/** @type {(node: string, drained: boolean) => Promise<unknown>} */
export const setDrained = (node, drained) => call(drained ? "POST" : "DELETE", `cluster/nodes/${encodeURIComponent(node)}/drain`, {});

/** @type {(path: string) => Promise<unknown>} */
export const crash = (path) => call("POST", "../../debug/actors/crash", { path });
