// The list of clients, online and offline.

import * as api from "../lib/api.js";
import { protocolName } from "../lib/names.js";
import { ago, detail, empty, figure, heading } from "../parts/blocks.js";
import { clientLink } from "../parts/links.js";
import { groupColumn, listing, loadList } from "../parts/listing.js";
import { clientBadges, isRefused } from "../parts/presence.js";

/** @import { Client } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export const clientsPage = () => async () => {
  const list = await loadList(api.clients, "-pending");
  return () => [
    heading({ title: "Clients", about: "Those that are connected, have something stored, or have lately left or been refused." }),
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
};

/** @param {Client} client */
function clientName(client) {
  const whyAway = isRefused(client) ? client.last_refusal?.cause : client.last_disconnect?.reason;
  return [
    clientLink(client.group, client.name),
    clientBadges(client),
    detail(protocolName(client.protocol), client.user, client.online ? client.remote_address : whyAway),
  ];
}
