// Scheduled messages, as their own page and a queue's page show them.

import { cancelScheduled } from "../actions/scheduled.js";
import { now } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration, moment } from "../lib/format.js";
import * as messages from "../lib/messages.js";
import { bothSpellings, nameOf, schemeOf } from "../lib/names.js";
import { href, page as presentPage, param } from "../lib/route.js";
import { operator } from "../lib/session.js";
import { action, badge, card, detail } from "./blocks.js";
import { preview } from "./body.js";
import { link } from "./links.js";
import { atLeast, groupOfMessage, listedMessage, unlisted } from "./messagelist.js";
import { table } from "./table.js";

/**
 * @import { Place } from "../lib/api.js"
 * @import { View } from "../lib/dom.js"
 * @import { Message, Schedule } from "../lib/types.js"
 * @import { Ticks } from "./ticks.js"
 */

const shownOnQueue = 5;

/** A message that is this late waits for room. */
const lateMillis = 5000;

/**
 * Tells a scheduled message from the others. The time in its position moves on with each repeat, and the number stays.
 * @param {Message} message
 */
export const jobKey = ({ group, position }) => `${group} ${position.split("-")[1]}`;

/** @type {[name: string, millis: number][]} */
const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];

/**
 * A period, exactly, in the largest unit that divides it.
 * @param {number} millis
 */
export function span(millis) {
  const [name, size] = units.find(([, size]) => millis % size === 0) ?? ["ms", 1];
  return `${count(millis / size)}\u00a0${name}`;
}

/** @param {Schedule} schedule */
export function repeats({ cron, period_ms, repeats_left }) {
  const times = repeats_left < 0 ? "for ever" : repeats_left > 0 && `${count(repeats_left)} more`;
  return [cron && `cron ${cron}`, times, times && period_ms > 0 && `every ${span(period_ms)}`].filter(Boolean).join(", ") || "no";
}

/** @param {Schedule} schedule */
function due({ due: at }) {
  const wait = at - now();
  return h("time", { title: moment(new Date(at)) }, wait >= 1000 ? `in ${duration(wait / 1000)}` : wait > -lateMillis ? "now" : `${duration(-wait / 1000)} ago`);
}

/** @param {Message} message */
function identity(message) {
  const { destination: address, position, id, schedule } = message;
  const onQueue = presentPage() === "browse";
  const where = { scheduled: 1, address, position, id, list_address: param("address") };
  return [
    h("span", { class: "mono" }, onQueue ? link("message", { in: message.group, list_in: message.group, ...where }, id) : listedMessage(message, where, id)),
    schedule && schedule.due < now() - lateMillis && badge("waits for room", "warn"),
    detail(
      !onQueue && ["to ", link("scheduled", { in: message.group, address }, schemeOf(address) === "queue" ? nameOf(address) : bothSpellings(address))],
      message.correlation_id && `correlation ${message.correlation_id}`),
  ];
}

/**
 * @param {Message[]} rows
 * @param {Ticks} [ticks]
 */
export function scheduledTable(rows, ticks) {
  return table({
    label: "scheduled messages",
    rows,
    key: jobKey,
    columns: [
      operator.may_change && (ticks?.column(rows) ?? false),
      { title: "Message", kind: "main", cell: identity },
      { title: "Body", kind: "wide", cell: preview },
      presentPage() !== "browse" && groupOfMessage(),
      { title: "Repeats", kind: "text", cell: ({ schedule }) => schedule && repeats(schedule) },
      { title: "Size", kind: "number", cell: (message) => bytes(message.body_bytes) },
      { title: "Due", kind: "number", cell: ({ schedule }) => schedule && due(schedule) },
      operator.may_change && { title: "Actions", kind: "actions", cell: (message) => action("Cancel", () => cancelScheduled({ messages: [message] }), "quiet bad") },
    ],
  });
}

/**
 * The soonest of what is scheduled for a queue, or nothing.
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function scheduledFor(place) {
  if (!schemeOf(place.address).endsWith("queue")) return false;
  try {
    const page = await messages.scheduled({ ...place, limit: shownOnQueue, preview: 160 });
    if (page.items.length === 0 && !page.next) return false;
    const found = page.next && !page.stopped_after ? await messages.countSome("scheduled", place) : { count: page.items.length, next: page.next };
    const all = h("a", { class: "button", href: href("scheduled", { in: place.group, address: place.address }) }, found.count > 0 ? `See all ${atLeast(found)}` : "Search on");
    const cancel = found.count > 0 && action(`Cancel all ${atLeast(found)}`, () => cancelScheduled({ group: place.group, choice: { address: place.address } }), "bad");
    return card("Scheduled", h("div", { class: "row" }, all, cancel),
      page.items.length > 0 ? scheduledTable(page.items)
        : h("p", { class: "padded muted" }, `None of the group's ${count(page.stopped_after ?? 0)} soonest is for this queue. The search stopped there.`));
  } catch (error) {
    return card("Scheduled", false, unlisted(error));
  }
}
