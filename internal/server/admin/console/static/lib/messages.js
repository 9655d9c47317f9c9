// The requests that count, find and remove messages.

import { call, Failure, url } from "./api.js";

/**
 * @import { Named, Place } from "./api.js"
 * @import { Params } from "./route.js"
 * @import { Message, Messages, Outcome } from "./types.js"
 * @typedef {{count: number, in_flight: number, looked: number, next: string, through: string}} Count
 *   An action that is given `through` leaves alone whatever came after the count.
 * @typedef {{all?: boolean, address?: string, search?: string, selector?: string, positions?: string[], ids?: string[], through?: string}} ScheduledChoice
 */

/** @type {(list: "messages" | "scheduled", params: Params) => Promise<Count>} The first part of a count. */
export const countSome = (list, params) => call("GET", `${list}/count`, params);

/**
 * Adds up all parts of a count.
 * @param {"messages" | "scheduled"} list
 * @param {Params} params
 * @param {AbortSignal} unwanted
 */
export async function countAll(list, params, unwanted) {
  const sum = await countSome(list, params);
  while (sum.next) {
    unwanted.throwIfAborted();
    const part = await countSome(list, { ...params, cursor: sum.next, through: sum.through });
    [sum.count, sum.next] = [sum.count + part.count, part.next];
  }
  return sum;
}

/**
 * Gives the broker's words in place of something that does not exist.
 * @template Answer
 * @param {Promise<Answer>} request
 */
export function unlessGone(request) {
  return request.catch((error) => {
    if (error instanceof Failure && error.status === 404) return error.message;
    throw error;
  });
}

/** @type {(path: "message" | "scheduled/message", params: Params) => Promise<Message>} */
export const one = (path, params) => call("GET", path, params);

/** @type {(path: "message" | "scheduled/message", params: Params) => string} Where its whole body can be downloaded. */
export const bodyURL = (path, params) => url(`${path}/body`, params);

/**
 * A topic's retained message with the start of its body, if it has one.
 * @param {Named} topic
 */
export async function retainedAt({ group, name }) {
  const found = await unlessGone(one("message", { group, address: `topic://${name}`, preview: 160 }));
  return typeof found === "string" ? undefined : found;
}

/** @type {(params: Params) => Promise<Messages>} */
export const scheduled = (params) => call("GET", "scheduled", params);

/** @type {(group: string, choice: ScheduledChoice) => Promise<Outcome>} */
export const cancel = (group, choice) => call("POST", "scheduled/cancel", { group }, choice);

/** @type {(place: Place, through: string, limit: number) => Promise<Outcome>} */
export const purge = ({ group, address }, through, limit) => call("POST", "messages/purge", { group, address, through, limit });

/** @type {(place: Place, through: string) => Promise<unknown>} */
export const deleteBacklog = ({ group, address }, through) => call("DELETE", "backlog", { group, address, through, scheduled: "cancel" });

/** @type {(topic: Named, retainedID: string) => Promise<unknown>} */
export const deleteTopic = ({ group, name }, retainedID) => call("DELETE", "topics", { group, name: `topic://${name}`, retained_id: retainedID });

/** @type {(topic: Named, id: string) => Promise<unknown>} */
export const clearRetained = ({ group, name }, id) => call("DELETE", "retained", { group, topic: `topic://${name}`, id });
