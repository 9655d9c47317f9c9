// What an operator can do to stored messages. Each action is bound to the messages that its dialog has counted.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, sentence } from "../lib/format.js";
import * as messages from "../lib/messages.js";
import { nameOf } from "../lib/names.js";
import { ask } from "../parts/dialog.js";
import { field, input } from "../parts/form.js";
import { quoted } from "./destinations.js";

/**
 * @import { Backlog, Choice, Message, Outcome } from "../lib/types.js"
 * @import { Answers, Notice, Plan } from "../parts/dialog.js"
 * @typedef {object} Pick Some messages of one queue or subscriber.
 * @property {api.Place} place
 * @property {Choice} choice
 * @property {string} [leadsTo] Where to go once they have left.
 * @property {() => void} [done]
 */

const pastTense = { Purge: "Purged", Delete: "Deleted", Move: "Moved", Retry: "Retried" };

/**
 * @param {Pick} pick
 * @param {string} [noun]
 */
function inWords({ place, choice }, noun = "message") {
  const which = choice.positions ? counted(choice.positions.length, noun) : `${choice.selector ? "the matching" : "all"} ${noun}s`;
  return `${which} from ${quoted(place.group, nameOf(place.address))}`;
}

/** @param {{selector?: string}} choice */
export const selectorNote = ({ selector }) => selector && h("p", { class: "name" }, "On every page, those where ", h("code", {}, selector));

/**
 * Says what was done and what was not. It is good news only if all was done, and a failure if nothing was.
 * @param {string} done
 * @param {Outcome} outcome
 * @param {number} meant How many the operator was told.
 * @returns {Notice}
 */
export function report(done, outcome, meant) {
  const gone = meant - outcome.count - outcome.in_flight - outcome.skipped;
  if (gone === meant) throw new Error("what you picked has left already, so nothing was done");
  const text = [
    `${done} ${counted(outcome.count, "message")}.`,
    outcome.in_flight > 0 && `Left ${count(outcome.in_flight)} that a consumer has.`,
    outcome.skipped > 0 && sentence(`left ${count(outcome.skipped)}: ${outcome.why_skipped}`),
    gone > 0 && `${count(gone)} had left already.`,
  ].filter(Boolean).join(" ");
  if (outcome.count === 0) throw new Error(text);
  return { text, tone: outcome.count < meant ? "warn" : "good" };
}

/**
 * Picks these very messages. A position alone may be another's by now, if the queue was deleted and made anew.
 * @param {Message[]} picked
 * @returns {Choice}
 */
export const exactly = (picked) => ({ positions: picked.map((m) => m.position), ids: picked.map((m) => m.id) });

/**
 * Counts what a pick covers now, and plans an action on no other messages, and no more.
 * @param {keyof typeof pastTense} verb
 * @param {Pick} pick
 * @returns {(answer: Answers, unwanted: AbortSignal) => Promise<Plan>}
 */
const planOf = (verb, { place: { group, address }, choice, done }) => async (answer, unwanted) => {
  const [place, origin] = [{ group, address }, answer("origin")];
  const found = choice.ids
    ? { count: choice.ids.length, in_flight: 0, through: "" }
    : await messages.countAll("messages", { ...place, selector: choice.selector, origin }, unwanted);
  const limit = Math.min(found.count - found.in_flight, Math.floor(Number(answer("limit"))) || Infinity);
  const held = found.in_flight > 0 && `${counted(found.in_flight, "message")} with a consumer will be left. `;
  if (limit <= 0) return { summary: [held, `There is ${held ? "no other" : "no such message"} now.`] };
  return {
    summary: [held, !choice.ids && `This takes ${limit < found.count ? `${count(limit)} of ` : ""}the ${count(found.count)} there now, and none that come later.`],
    verb: `${verb} ${counted(limit, "message")}`,
    async act(final) {
      const bound = { ...choice, origin, limit, through: found.through };
      const outcome = await (verb === "Purge" ? messages.purge(place, found.through, limit)
        : verb === "Move" ? api.changeMessages("move", place, { ...bound, to: final("to") })
        : api.changeMessages(verb === "Retry" ? "retry" : "delete", place, bound));
      const notice = report(pastTense[verb], outcome, limit);
      done?.();
      return notice;
    },
  };
};

/** @param {Backlog} backlog */
export function purge(backlog) {
  ask({
    title: `Purge ${quoted(backlog.group, backlog.name)}?`,
    body: h("p", {}, "Its waiting messages will be removed for good."),
    verb: "Purge",
    destructive: true,
    plan: planOf("Purge", { place: backlog, choice: { all: true } }),
  });
}

/** @param {Pick} pick */
export function deleteMessages(pick) {
  ask({
    title: `Delete ${inWords(pick)}?`,
    body: [selectorNote(pick.choice), h("p", {}, "This cannot be undone. The trace keeps a record of it.")],
    verb: "Delete",
    destructive: true,
    leadsTo: pick.leadsTo,
    plan: planOf("Delete", pick),
  });
}

/** @param {Pick} pick */
export function moveMessages(pick) {
  ask({
    title: `Move ${inWords(pick)}`,
    body: [selectorNote(pick.choice), field("To the queue", input({ name: "to", required: true }), "It is created if need be. Messages keep their ids.")],
    verb: "Move",
    leadsTo: pick.leadsTo,
    plan: planOf("Move", pick),
  });
}

/** @param {Pick} pick */
export function retryMessages(pick) {
  ask({
    title: `Retry ${inWords(pick, "dead letter")}?`,
    body: [
      selectorNote(pick.choice),
      h("p", {}, "Each goes back to the queue or the subscriber where it failed."),
      !pick.choice.positions && h("div", { class: "pair" },
        field("Only those sent to", input({ name: "origin", placeholder: "Any destination" })),
        field("At most", input({ name: "limit", type: "number", min: 1, placeholder: "No limit" }))),
    ],
    verb: "Retry",
    leadsTo: pick.leadsTo,
    planRestsOn: ["origin", "limit"],
    plan: planOf("Retry", pick),
  });
}
