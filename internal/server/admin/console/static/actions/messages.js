// What an operator can do to stored messages.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, sentence } from "../lib/format.js";
import { nameOf } from "../lib/names.js";
import { ask } from "../parts/dialog.js";
import { field, input } from "../parts/form.js";
import { quoted } from "./destinations.js";

/**
 * @import { Backlog, Choice, Message, Outcome } from "../lib/types.js"
 * @typedef {object} Pick Some messages of one queue or subscriber.
 * @property {api.Place} place
 * @property {Choice} choice
 * @property {string} [leadsTo] Where to go once they have left.
 */

/**
 * @param {Pick} pick
 * @param {string} [noun]
 */
function inWords({ place, choice }, noun = "message") {
  const which = choice.positions ? counted(choice.positions.length, noun) : `all ${choice.selector ? "matching " : ""}${noun}s`;
  return `${which} from ${quoted(place.group, nameOf(place.address))}`;
}

/** @param {Pick} pick */
const selectorNote = ({ choice }) => choice.selector && h("p", { class: "name" }, "On every page, those where ", h("code", {}, choice.selector));

/**
 * Says what was done and what was left. If all was left, that is a failure.
 * @param {string} done
 * @param {Outcome} outcome
 */
function report(done, outcome) {
  const text = [
    `${done} ${counted(outcome.count, "message")}.`,
    outcome.in_flight > 0 && `Left ${count(outcome.in_flight)} that a consumer has.`,
    outcome.skipped > 0 && sentence(`left ${count(outcome.skipped)}: ${outcome.why_skipped}`),
  ].filter(Boolean).join(" ");
  if (outcome.count === 0 && outcome.in_flight + outcome.skipped > 0) throw new Error(text);
  return text;
}

/**
 * Picks these very messages. A position alone may be another's by now, if the queue was deleted and made anew.
 * @param {Message[]} messages
 * @returns {Choice}
 */
export const exactly = (messages) => ({ positions: messages.map((m) => m.position), ids: messages.map((m) => m.id) });

/**
 * @param {"delete" | "move" | "retry"} verb
 * @param {api.Place} place
 * @param {Choice} choice
 */
async function change(verb, place, choice) {
  const outcome = await api.changeMessages(verb, place, choice);
  if (choice.ids && outcome.count + outcome.in_flight + outcome.skipped === 0) throw new Error("what you picked has left already, so nothing was done");
  return outcome;
}

/** @param {Backlog} backlog */
export function purge(backlog) {
  ask({
    title: `Purge ${quoted(backlog.group, backlog.name)}?`,
    body: h("p", {}, `It holds ${counted(backlog.pending, "message")} now. All that are not with a consumer will be removed for good.`),
    verb: "Purge",
    destructive: true,
    act: async () => report("Purged", await api.changeMessages("purge", backlog)),
  });
}

/** @param {Pick} pick */
export function deleteMessages(pick) {
  ask({
    title: `Delete ${inWords(pick)}?`,
    body: [selectorNote(pick), h("p", {}, "This cannot be undone. The trace keeps a record of it.")],
    verb: "Delete",
    destructive: true,
    leadsTo: pick.leadsTo,
    act: async () => report("Deleted", await change("delete", pick.place, pick.choice)),
  });
}

/** @param {Pick} pick */
export function moveMessages(pick) {
  ask({
    title: `Move ${inWords(pick)}`,
    body: [selectorNote(pick), field("To the queue", input({ name: "to", required: true }), "It is created if need be. Messages keep their ids.")],
    verb: "Move",
    leadsTo: pick.leadsTo,
    act: async (answer) => report("Moved", await change("move", pick.place, { ...pick.choice, to: answer("to") })),
  });
}

/** @param {Pick} pick */
export function retryMessages(pick) {
  ask({
    title: `Retry ${inWords(pick, "dead letter")}?`,
    body: [
      selectorNote(pick),
      h("p", {}, "Each goes back to the queue or the subscriber where it failed."),
      !pick.choice.positions && h("div", { class: "pair" },
        field("Only those sent to", input({ name: "origin", placeholder: "Any destination" })),
        field("At most", input({ name: "limit", type: "number", min: 1, placeholder: "No limit" }))),
    ],
    verb: "Retry",
    leadsTo: pick.leadsTo,
    async act(answer) {
      const origin = answer("origin");
      const choice = { ...pick.choice, all: pick.choice.all && !origin, origin, limit: Number(answer("limit")) };
      return report("Retried", await change("retry", pick.place, choice));
    },
  });
}
