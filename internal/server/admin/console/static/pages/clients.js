// The list of clients, online and offline, and that of their refusals.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { protocolName } from "../lib/names.js";
import { href, param } from "../lib/route.js";
import { ago, detail, empty, figure, heading } from "../parts/blocks.js";
import { clientLink, listLink } from "../parts/links.js";
import { groupColumn, listing, loadList } from "../parts/listing.js";
import { clientBadges, isRefused } from "../parts/presence.js";
import { readRefusals, refusalColumns } from "../parts/refusals.js";

/** @import { Client } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export const clientsPage = () => (param("show") === "refusals" ? loadRefusals : loadClients);

async function loadClients() {
  const list = await loadList(api.clients, "-pending");
  return () => [
    heading({
      title: "Clients",
      about: "Those that are connected, have something stored, or have lately left or been refused.",
      actions: h("nav", { "aria-label": "More on clients" }, h("a", { class: "button", href: href("clients", { show: "refusals" }) }, "Refusals")),
    }),
    listing({
      noun: "clients",
      list,
      byState: true,
      columns: [
        { title: "Client", kind: "main", sort: "name", cell: clientName },
        groupColumn(),
        { title: "Pending", kind: "number", sort: "pending", cell: (client) => figure(client.pending, "strong") },
        { title: "In flight", kind: "number", sort: "in_flight", cell: (client) => figure(client.in_flight) },
        { title: "Dropped", kind: "number", sort: "dropped", cell: (client) => figure(client.dropped, "bad") },
        { title: "Sent", kind: "number", sort: "sent", cell: (client) => figure(client.sent) },
        { title: "Delivered", kind: "number", sort: "delivered", cell: (client) => figure(client.delivered) },
        { title: "Last seen", kind: "number", sort: "last_seen", cell: (client) => (client.online ? "now" : ago(client.last_seen)) },
      ],
      none: empty("clients", "No clients yet", "MQTT, STOMP, OpenWire and AMQP clients are listed here as they connect."),
    }),
  ];
}

async function loadRefusals() {
  const list = await loadList(readRefusals, "-at");
  const items = list.items.map((row) => ({ ...row, name: [row.client, row.user, row.request, row.destination, row.cause].join("\n") }));
  return () => [
    heading({ title: "Refusals", parents: [listLink("clients")], about: "The latest logins, sends and subscriptions that were refused, and why." }),
    listing({
      noun: "refusals",
      list: { ...list, items },
      columns: [
        { title: "Client", kind: "main", sort: "name", cell: (row) => clientLink(row.group, row.client) || h("span", { class: "muted" }, "No client id") },
        ...refusalColumns,
        groupColumn(),
      ],
      none: empty("clients", "Nothing has been refused", "A wrong password, a denied topic or a send over a limit would be listed here."),
    }),
  ];
}

/** @param {Client} client */
function clientName(client) {
  const whyAway = isRefused(client) ? client.last_refusal?.cause : client.last_disconnect?.reason;
  return [
    clientLink(client.group, client.name),
    clientBadges(client),
    detail(protocolName(client.protocol), client.user, client.online ? client.remote_address : whyAway),
  ];
}
