// A group's quotas with their use, its clients' limits, and what holds for all its messages.

import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { badge, meter } from "../parts/blocks.js";
import { choice, size, text, time, toggle } from "../parts/fields.js";
import { table } from "../parts/table.js";
import { panelCard } from "./cards.js";

/**
 * @import { Quota } from "../lib/types.js"
 * @import { Field } from "../parts/fields.js"
 * @import { Panel } from "./cards.js"
 */

const usual = "No limit";

/** @type {{field: Field, use: keyof Quota, format: (n: number) => string}[]} */
const quotas = [
  { field: text("quota.max_connections", "Connections", { usual }), use: "connections", format: count },
  { field: text("quota.max_destinations", "Destinations", { usual, hint: "Queues, temporary destinations and retained topics." }), use: "destinations", format: count },
  { field: text("quota.max_subscriptions", "Subscriptions", { usual, hint: "Topic filters, queue consumers and stored sessions." }), use: "subscriptions", format: count },
  { field: size("quota.max_disk", "Disk", { usual, hint: "Such as 2 GiB." }), use: "disk_bytes", format: bytes },
  { field: size("quota.max_memory", "Memory", { usual: "256 MiB" }), use: "memory_bytes", format: bytes },
  { field: text("quota.max_message_rate", "Messages a second", { usual }), use: "messages_per_second", format: count },
  { field: size("quota.max_byte_rate", "Bytes a second", { usual }), use: "bytes_per_second", format: bytes },
];

export const quotaFields = quotas.map(({ field }) => field);

/** @type {Panel} */
const quotaPanel = { title: "Quotas", about: "A group that reaches a quota is slowed or refused. Nothing that it holds is removed.", layout: [{ fields: quotaFields }] };

/** @type {Panel} */
const limits = {
  title: "Limits for each client",
  about: "A limit bounds each client of the group by itself.",
  layout: [{ fields: [
    size("limits.max_message_size", "Message size", { usual }),
    time("limits.max_keep_alive", "Keep-alive", { usual, hint: "Whole seconds, such as 60s." }),
    text("limits.receive_maximum", "Unanswered MQTT 5 sends", { usual }),
    text("limits.max_message_rate", "Messages a second", { usual }),
    size("limits.max_byte_rate", "Bytes a second", { usual }),
    text("limits.max_queued_messages", "Messages for an offline MQTT session", { usual, hint: "Newer ones are dropped." }),
    size("limits.max_queued_bytes", "Bytes for an offline MQTT session", { usual }),
  ] }],
};

/** @type {Panel} */
const messages = {
  title: "Messages",
  about: "By default a send is held at the disk quota, and a message lives as long as its sender asks.",
  layout: [{ fields: [
    choice("when_full", "When the disk quota is full", ["hold", "refuse"], { usual: "hold" }),
    time("hold_timeout", "Refuse a held send after", { usual: "Never", hint: "Such as 30s." }),
    time("default_ttl", "Default time to live", { usual: "For ever", hint: "Such as 12h or 7d." }),
    time("max_ttl", "Longest time to live", { usual }),
    text("duplicate_window", "Duplicate ids to remember", { usual: "100000" }),
    size("slow_subscriber_buffer", "Buffer for a slow subscriber", { usual: "32 MiB" }),
    toggle("statistics", "Answer requests to ActiveMQ.Statistics.>"),
  ] }],
};

/** @type {import("../pages/group.js").Section} */
export const quotasSection = async (group, figures) => () => [
  panelCard(group, quotaPanel, figures && !figures.outage ? useTable(figures.quota) : undefined),
  h("div", { class: "halves" }, panelCard(group, limits), panelCard(group, messages)),
];

/** @param {Quota} quota */
function useTable(quota) {
  return table({
    label: "quotas",
    rows: quotas.map(({ field, use, format }) => ({ label: field.label, format, ...quota[use] })),
    key: (row) => row.label,
    columns: [
      { title: "Quota", kind: "main", cell: ({ label, used, limit }) => [label, limit > 0 && used >= limit && badge("reached", "bad")] },
      { title: "Share", kind: "wide", cell: ({ label, used, limit }) => limit > 0 && meter(label, used / limit) },
      { title: "Used", kind: "number", cell: ({ used, format }) => format(used) },
      { title: "Limit", kind: "number", cell: ({ limit, format }) => (limit > 0 ? format(limit) : h("span", { class: "muted" }, "none")) },
    ],
  });
}
