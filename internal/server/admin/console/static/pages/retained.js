// The retained messages.

import { clearRetained } from "../actions/destinations.js";
import { sendMessage } from "../actions/send.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { nameOf, swapMQTT } from "../lib/names.js";
import { param } from "../lib/route.js";
import { operator } from "../lib/session.js";
import { action, ago, empty, heading } from "../parts/blocks.js";
import { preview } from "../parts/body.js";
import { noMatch } from "../parts/listing.js";
import { groupChoice, groupOfMessage, listedGroup, listedMessage, searching } from "../parts/messagelist.js";
import { cursorPager, limit, searchBox, searchOn } from "../parts/paging.js";
import { table } from "../parts/table.js";

/** @import { Message } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export const retainedPage = () => async () => {
  const [asked, group] = [location.hash, listedGroup()];
  const page = await api.retained({ group, all_groups: "true", search: param("search"), cursor: param("cursor"), limit: limit() });
  searchOn(page, asked);
  return () => [
    heading({
      title: "Retained messages",
      about: "A topic's last retained message goes to each new subscriber.",
      actions: action("Retain a message", () => sendMessage(undefined, { kind: "MQTT topic", retain: true }), "solid accent"),
    }),
    h("section", { class: "card" },
      h("header", { class: "row" }, searchBox("Search topics"), groupChoice()),
      page.items.length > 0 ? retainedTable(page.items)
        : page.next ? searching()
        : page.total > 0 ? noMatch("retained messages")
        : empty("retained", `No retained messages${param("in") && ` in ${group}`}`, "A message is kept here when it is published with the retain flag."),
      (page.items.length > 0 || param("cursor")) && cursorPager(page)),
  ];
};

/** @param {Message[]} rows */
function retainedTable(rows) {
  return table({
    label: "retained messages",
    rows,
    key: (message) => `${message.group} ${message.destination}`,
    columns: [
      { title: "MQTT topic", kind: "main", cell: (message) => listedMessage(message, { address: message.destination }, swapMQTT(nameOf(message.destination))) },
      { title: "Body", kind: "wide", cell: preview },
      groupOfMessage(),
      { title: "QoS", kind: "number", cell: (message) => message.qos },
      { title: "Size", kind: "number", cell: (message) => bytes(message.body_bytes) },
      { title: "Sent", kind: "number", cell: (message) => ago(message.timestamp) },
      operator.may_change && {
        title: "Actions", kind: "actions", cell: ({ group, destination }) => action("Clear", () => clearRetained({ group, name: nameOf(destination) }), "quiet bad"),
      },
    ],
  });
}
