// Cancelling scheduled messages.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import * as messages from "../lib/messages.js";
import { nameOf } from "../lib/names.js";
import { groups } from "../lib/session.js";
import { ask } from "../parts/dialog.js";
import { report, selectorNote } from "./messages.js";

/**
 * @import { ScheduledChoice } from "../lib/messages.js"
 * @import { Message } from "../lib/types.js"
 * @typedef {{messages: Message[]} | {group: string, choice: {address?: string, search?: string, selector?: string}}} Pick
 */

/** @param {Pick & {leadsTo?: string, done?: () => void}} pick */
export function cancelScheduled(pick) {
  ask({
    title: `Cancel ${inWords(pick)}?`,
    body: ["choice" in pick && selectorNote(pick.choice), h("p", {}, "One that repeats is never sent again. Copies that have been sent stay where they are.")],
    verb: "Cancel messages",
    dismiss: "Keep",
    destructive: true,
    leadsTo: pick.leadsTo,
    async plan(_, unwanted) {
      const { total, choices } = await bind(pick, unwanted);
      if (total === 0) return { summary: "No such message is scheduled any more." };
      return {
        summary: "This cannot be undone. The trace keeps a record of it.",
        verb: `Cancel ${counted(total, "message")}`,
        async act() {
          const outcome = { count: 0, in_flight: 0, skipped: 0, why_skipped: "" };
          for (const [group, choice] of choices) outcome.count += (await messages.cancel(group, choice)).count;
          const notice = report("Cancelled", outcome, total);
          pick.done?.();
          return notice;
        },
      };
    },
  });
}

/** @param {Pick} pick */
function inWords(pick) {
  if ("messages" in pick) {
    const destinations = [...new Set(pick.messages.map((message) => nameOf(message.destination)))];
    return `${counted(pick.messages.length, "scheduled message")}${destinations.length === 1 ? ` for “${destinations[0]}”` : ""}`;
  }
  const { address, search } = pick.choice;
  return ["the scheduled messages", address && `for “${nameOf(address)}”`, search && `for names with “${search}”`, groups().length > 1 && `in ${pick.group}`]
    .filter(Boolean).join(" ");
}

/**
 * Counts what a pick covers now, and gives each group's choice of just those.
 * @param {Pick} pick
 * @param {AbortSignal} unwanted
 * @returns {Promise<{total: number, choices: [group: string, choice: ScheduledChoice][]}>}
 */
async function bind(pick, unwanted) {
  if ("choice" in pick) {
    const { count, through } = await messages.countAll("scheduled", { group: pick.group, ...pick.choice }, unwanted);
    return { total: count, choices: [[pick.group, { ...pick.choice, all: true, through }]] };
  }
  const choices = [...new Set(pick.messages.map((message) => message.group))].map((group) => {
    const own = pick.messages.filter((message) => message.group === group);
    return /** @type {[string, ScheduledChoice]} */ ([group, { positions: own.map((message) => message.position), ids: own.map((message) => message.id) }]);
  });
  return { total: pick.messages.length, choices };
}
