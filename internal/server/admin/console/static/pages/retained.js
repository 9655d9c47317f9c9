// The retained messages of one group.

import { clearRetained } from "../actions/destinations.js";
import { sendMessage } from "../actions/send.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { nameOf, swapMQTT } from "../lib/names.js";
import { amend, param } from "../lib/route.js";
import { groups, home, operator, spansGroups } from "../lib/session.js";
import { action, ago, empty, heading } from "../parts/blocks.js";
import { preview } from "../parts/body.js";
import { select } from "../parts/form.js";
import { messageLink } from "../parts/links.js";
import { noMatch } from "../parts/listing.js";
import { cursorPager, limit, searchBox, searchOn } from "../parts/paging.js";
import { table } from "../parts/table.js";

/** @import { Message } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export const retainedPage = () => async () => {
  const [asked, group] = [location.hash, home()];
  const page = await api.retained({ group, search: param("search"), cursor: param("cursor"), limit: limit() });
  searchOn(page, asked);
  return () => [
    heading({
      title: "Retained messages",
      about: "A topic's last retained message goes to each new subscriber.",
      actions: action("Retain a message", () => sendMessage(undefined, true), "solid accent"),
    }),
    h("section", { class: "card" },
      h("header", { class: "row" }, searchBox("Search topics"), spansGroups() && groupChoice(group)),
      page.items.length > 0 ? retainedTable(group, page.items)
        : page.total > 0 ? noMatch("retained messages")
        : empty("retained", `No retained messages${spansGroups() ? ` in ${group}` : ""}`, "A message is kept here when it is published with the retain flag."),
      (page.items.length > 0 || param("cursor")) && cursorPager(page)),
  ];
};

/** @param {string} group */
function groupChoice(group) {
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const pick = (event) => amend({ in: event.currentTarget.value, cursor: "" });
  return h("label", { class: "row" }, h("span", { class: "muted" }, "In the group"), select({ value: group, onchange: pick }, groups()));
}

/**
 * @param {string} group
 * @param {Message[]} rows
 */
function retainedTable(group, rows) {
  return table({
    label: "retained messages",
    rows,
    key: (message) => message.destination,
    columns: [
      { title: "MQTT topic", kind: "main", cell: ({ destination: address }) => messageLink({ group, address }, undefined, swapMQTT(nameOf(address))) },
      { title: "Body", kind: "wide", cell: preview },
      { title: "QoS", kind: "number", cell: (message) => message.qos },
      { title: "Size", kind: "number", cell: (message) => bytes(message.body_bytes) },
      { title: "Sent", kind: "number", cell: (message) => ago(message.timestamp) },
      operator.may_change && {
        title: "Actions", kind: "actions", cell: (message) => action("Clear", () => clearRetained({ group, name: nameOf(message.destination) }), "quiet bad"),
      },
    ],
  });
}
