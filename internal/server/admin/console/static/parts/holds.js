// Limits, and who waits at them.

import { now } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted, duration } from "../lib/format.js";
import { page } from "../lib/route.js";
import { age, card, dotted, facts, meter } from "./blocks.js";
import { cureHref, cureText } from "./cures.js";
import { clientLink, link } from "./links.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Backlog } from "../lib/types.js"
 * @typedef {{kind: string, client: string, destination: string, since: number}} Waiter
 * @typedef {{
 *   group: string, scope: string, limit: string, address: string, since: number, producers: number, scheduled: number,
 *   waiting: Waiter[], text: string, cure: string, link: string,
 * }} Hold
 * @typedef {{
 *   policy: string, max_count: number, max_bytes: number, max_age_ms: number, when_full: string, hold_timeout_ms: number,
 *   max_deliveries: number, max_queued_messages: number, max_queued_bytes: number, disk_quota: {used: number, limit: number},
 * }} Limits
 */

/** @type {Record<string, string>} */
const outcomes = {
  hold: "Producers wait",
  refuse: "Sends are refused",
  "drop-oldest": "The oldest messages are dropped",
  "dead-letter": "The oldest messages are dead-lettered",
  "drop-newest": "New messages are confirmed and dropped",
};

/** @type {Record<string, string>} Where the cure for each scope of limit is. */
const places = { queue: "The full backlog", group: "The group's quotas", client: "The group's limits", disk: "The disk" };

/**
 * What holds someone back, what to do about it, and the ways there.
 * @param {Hold} hold
 */
export function holdNote(hold) {
  const { group, scope, since, waiting, producers, scheduled } = hold;
  const onClient = page() === "client";
  const clients = onClient ? [] : waiting.filter((waiter) => waiter.client).map((waiter) => clientLink(group, waiter.client));
  return h("div", { class: "callout warn hold", key: `${hold.limit} ${hold.address}` },
    h("p", { class: "name" }, hold.text, since > 0 && ` The wait has lasted ${age(since)}.`),
    h("p", { class: "name" }, cureText(hold.cure)),
    h("p", { class: "name" }, dotted(
      (onClient || scope !== "queue") && h("a", { href: cureHref(hold.link) }, places[scope]),
      scope === "queue" && policiesLink(group, "The policies"),
      hold.limit === "max_disk" && link("disk", { group }, "Who holds the disk"),
      scheduled > 0 && link("scheduled", { in: group }, "Scheduled messages"),
      clients.length > 0 && ["Waiting: ", clients.map((client, i) => [i > 0 && ", ", client]), producers > clients.length && " and others"])));
}

/**
 * @param {string} group
 * @param {string} label
 */
const policiesLink = (group, label) => link("group", { name: group, show: "policies" }, label);

/**
 * A backlog's limits beside its use of them, under a note on each limit that holds its producers.
 * @param {Backlog} backlog
 */
export function backlogLimits({ group, limits, holds, pending, bytes: size, oldest }) {
  if (!limits) return false;
  const { policy, max_count, max_bytes, max_age_ms, when_full, hold_timeout_ms, disk_quota: quota } = limits;
  const waited = pending > 0 && oldest > 0 ? Math.max(0, now() - oldest) : 0;
  const timeout = when_full === "hold" && hold_timeout_ms > 0 ? `, and are refused after ${span(hold_timeout_ms)}` : "";
  const bounded = max_count + max_bytes + max_age_ms > 0;
  const offline = [limits.max_queued_messages > 0 && counted(limits.max_queued_messages, "message"), limits.max_queued_bytes > 0 && bytes(limits.max_queued_bytes)];
  const source = policiesLink(group, policy ? `From the policy for ${policy.replace(":", "")}` : "No policy applies");
  const unlimited = !bounded && !offline.some(Boolean) && limits.max_deliveries + quota.limit === 0;
  return [
    holds?.map(holdNote),
    unlimited ? h("p", { class: "muted name" }, dotted("It has no limits", source)) : card("Limits", source, facts([
      ["Messages", max_count > 0 && use("Messages", pending, max_count, count)],
      ["Size", max_bytes > 0 && use("Size", size, max_bytes, bytes)],
      ["Oldest message", max_age_ms > 0 ? use("Age", waited, max_age_ms, span) : waited > 0 ? `${span(waited)} old` : "None"],
      ["At a limit", bounded ? `${outcomes[when_full]}${timeout}` : !offline.some(Boolean) && "It has no limit of its own"],
      ["While offline", offline.some(Boolean) && `It keeps ${offline.filter(Boolean).join(" or ")}, and newer messages are dropped`],
      ["Deliveries", limits.max_deliveries > 0 && `Dead-lettered after ${count(limits.max_deliveries)}`],
      ["Group's disk quota", quota.limit > 0 && use("Disk quota", quota.used, quota.limit, bytes)],
    ])),
  ];
}

/** @param {number} millis */
const span = (millis) => (millis > 0 && millis < 1000 ? `${count(millis)} ms` : duration(millis / 1000));

/**
 * @param {string} label
 * @param {number} used
 * @param {number} limit
 * @param {(n: number) => string} format
 * @returns {View}
 */
const use = (label, used, limit, format) => h("div", { class: "limit" }, `${format(used)} of ${format(limit)}`, meter(label, used / limit));
