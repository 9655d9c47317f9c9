// One client: its connection, its subscriptions, and what waits for it.

import { quoted } from "../actions/destinations.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted, moment, sentence } from "../lib/format.js";
import { kindName, nameOf, protocolName } from "../lib/names.js";
import { param } from "../lib/route.js";
import { home } from "../lib/session.js";
import { action, ago, card, detail, facts, figure, heading, tiles } from "../parts/blocks.js";
import { ask } from "../parts/dialog.js";
import { holdNote } from "../parts/holds.js";
import { listLink, placeHref, placeLink, traceLink } from "../parts/links.js";
import { clientBadges, isRefused } from "../parts/presence.js";
import { refusalColumns } from "../parts/refusals.js";
import { table } from "../parts/table.js";

/** @import { Client, Filter, Subscription } from "../lib/types.js" */

const fewFilters = 20;
/** The API lists no more of one subscription. */
const mostFilters = 1000;

/** @type {import("../lib/live.js").Page} */
export const clientPage = () => async () => {
  const client = await api.client({ group: home(), name: param("name") });
  return () => [
    heading({
      title: client.name,
      parents: [listLink("clients")],
      badges: clientBadges(client),
      actions: [traceLink(client.group, { client: client.name }), client.online && action("Disconnect", () => disconnect(client), "bad")],
    }),
    client.hold && holdNote(client.hold),
    troubles(client).map((text) => text && h("p", { class: "callout warn name" }, text)),
    tiles([
      ["Pending", count(client.pending), client.buffered_bytes > 0 ? `and ${bytes(client.buffered_bytes)} in memory` : "stored for it"],
      ["In flight", count(client.in_flight), "not yet acknowledged"],
      ["Dropped", count(client.dropped), "by a limit"],
      client.online ? ["Sent", count(client.sent), "on this connection"] : null,
      client.online ? ["Delivered", count(client.delivered), "on this connection"] : null,
    ]),
    refusals(client),
    subscriptions(client),
    h("div", { class: "halves" }, connection(client), lastDisconnect(client)),
  ];
};

/** @param {Client} client */
function troubles(client) {
  return [
    isRefused(client) && `Its last login was refused: ${client.last_refusal?.cause}.`,
    client.slow && "It takes messages more slowly than they arrive for it.",
    ...(client.paused ?? []).map((address) => [
      "An operator has paused deliveries from ", placeLink({ group: client.group, address }, address), ". Messages wait there until it is resumed.",
    ]),
    client.flapping && `It lost its connection ${counted(client.reconnects, "time")} in the last minute.`,
    client.rival_address && `It took its client id from a connection at ${client.rival_address}. Two devices may be sharing that id.`,
  ];
}

/** @param {Client} client */
function disconnect(client) {
  ask({
    title: `Disconnect ${quoted(client.group, client.name)}?`,
    body: h("p", {}, consequences(client).filter(Boolean).join(" ")),
    verb: "Disconnect",
    destructive: true,
    act: () => api.disconnect(client).then(() => `Disconnected ${client.name}.`),
  });
}

/**
 * What a disconnect does to this client's messages.
 * @param {Client} client
 */
function consequences({ clean_session: clean, has_will, subscriptions: rows = [] }) {
  const has = (/** @type {string[]} */ ...kinds) => rows.some(({ kind }) => kinds.includes(kind));
  return [
    clean && "Its session ends with the connection: its subscriptions, and the messages that wait for it alone or that it has not acknowledged, are dropped.",
    !clean && has("session", "durable") && "What is stored for it stays, and what it has not acknowledged of that will be delivered again.",
    !clean && has("plain", "overflow") && "Its topic subscriptions that are not durable end, and their waiting and unacknowledged messages are dropped.",
    has("queue") && "What it has not acknowledged goes back to its queues.",
    has("shared") && "What it has not acknowledged goes back to its shared subscriptions, and one that has no other member is deleted with its messages.",
    has("temp-queue") && "Its temporary queues are deleted.",
    has_will && "Its will is published, after any delay that it asked for.",
    "It is free to reconnect.",
  ];
}

/** @param {Filter[]} filters */
function filterList(filters) {
  const list = (/** @type {Filter[]} */ some) => h("ul", { class: "filters" }, some.map(({ destination, mqtt, selector, qos }) =>
    h("li", { class: "name" }, mqtt || nameOf(destination), selector && [" where ", h("code", {}, selector)], mqtt && h("span", { class: "muted" }, ` QoS ${qos}`))));
  const rest = filters.slice(fewFilters);
  return [
    list(filters.slice(0, fewFilters)),
    rest.length > 0 && h("details", {}, h("summary", {}, `${count(rest.length)} more`), list(rest),
      filters.length === mostFilters && h("p", { class: "muted" }, `Only ${count(mostFilters)} are listed.`)),
  ];
}

/** @param {Client} client */
function subscriptions({ group, subscriptions: rows, subscription_count }) {
  /** @param {Subscription} subscription */
  function source({ kind, address, filters = [] }) {
    const ofQueue = kind.endsWith("queue");
    return [address && placeLink({ group, address }), detail(kindName(kind), ofQueue && filters[0]?.selector), !ofQueue && filterList(filters)];
  }
  return card("Subscriptions", subscription_count > 0 && h("span", { class: "muted" }, count(subscription_count)), !rows?.length ? h("p", { class: "padded muted" }, "It subscribes to nothing.") : table({
    label: "subscriptions",
    rows,
    key: (_, index) => index,
    columns: [
      { title: "From", kind: "main", cell: source },
      { title: "Pending", kind: "number", cell: (row) => figure(row.pending, "strong") },
      { title: "In flight", kind: "number", cell: (row) => figure(row.in_flight) },
      { title: "Prefetch", kind: "number", cell: (row) => figure(row.prefetch) },
      { title: "Actions", kind: "actions", cell: ({ address }) => address && h("a", { class: "button quiet", href: placeHref({ group, address }) }, "See messages") },
    ],
  }));
}

/** @param {Client} client */
function refusals({ refusals: rows }) {
  return !!rows?.length && card("Refused", false, table({ label: "refusals", rows, key: (_, index) => index, columns: refusalColumns }));
}

/** @param {number} at */
const when = (at) => at > 0 && [moment(new Date(at)), h("span", { class: "muted" }, " · ", ago(at))];

/** @param {number | undefined} millis */
function date(millis) {
  return millis ? new Date(millis).toLocaleString() : "";
}

/** @param {Client} client */
function connection(client) {
  return card("Connection", false, facts([
    ["Group", client.group],
    ["User", client.user],
    ["Protocol", [client.protocol, client.transport].filter(Boolean).map(protocolName).join(" over ")],
    ["Address", client.remote_address],
    ["Connected", when(client.connected)],
    ["Login expires", date(client.login_expires)],
    ["Certificate serial", client.certificate?.serial ?? ""],
    ["Certificate expires", date(client.certificate?.expires)],
    ["Last seen", !client.online && when(client.last_seen)],
  ]));
}

/** @param {Client} client */
function lastDisconnect({ last_disconnect: last }) {
  return card("Last disconnect", false, last
    ? facts([["Reason", sentence(last.reason)], ["When", when(last.at)], ["Address", last.remote_address]])
    : h("p", { class: "padded muted" }, "None is on record."));
}
