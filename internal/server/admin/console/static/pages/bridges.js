// The list of bridges.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { runsBroker } from "../lib/rights.js";
import { href } from "../lib/route.js";
import { home } from "../lib/session.js";
import { age, detail, empty, figure, heading } from "../parts/blocks.js";
import { link, placeLink } from "../parts/links.js";
import { groupColumn, listing, loadList } from "../parts/listing.js";
import { bridgeState, lastError } from "../settings/bridges.js";

/** @import { Bridge, Flow } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export const bridgesPage = () => async () => {
  const list = await loadList(api.bridges, "name");
  return () => [
    heading({
      title: "Bridges",
      about: "A bridge keeps each message until the other side has confirmed it.",
      actions: runsBroker() && h("a", { class: "button name", href: href("group", { name: home(), show: "bridges" }) }, `Set up bridges in ${home()}`),
    }),
    listing({
      noun: "bridges",
      list,
      columns: [
        { title: "Name", kind: "main", sort: "name", cell: bridgeName },
        groupColumn(),
        { title: "State", kind: "text", cell: bridgeState },
        { title: "Pending", kind: "number", sort: "pending", cell: (row) => placeLink({ group: row.group, address: row.backlog }, figure(row.pending, "strong")) },
        { title: "Lag", kind: "number", cell: (row) => row.oldest > 0 && age(row.oldest) },
        { title: "Sent", kind: "number", cell: (row) => figure(row.sent) },
        { title: "Received", kind: "number", cell: (row) => figure(row.received) },
        { title: "Refused", kind: "number", cell: (row) => figure(row.refused, "bad") },
      ],
      none: empty("bridges", "No bridges", "The broker's admin can add one under a group's bridges, to another broker, another group or an HTTP endpoint."),
    }),
  ];
};

/**
 * @param {string} way
 * @param {Flow[]} flows
 */
const flowText = (way, flows) => flows.length > 0 && `${way}: ${flows.map((flow) => (typeof flow === "string" ? flow : flow.pattern)).join(", ")}`;

/** @param {Bridge} bridge */
function bridgeName(bridge) {
  return [
    link("group", { name: bridge.group, show: "bridges" }, bridge.name),
    detail(bridge.url, flowText("out", bridge.out), flowText("in", bridge.in)),
    lastError(bridge),
  ];
}
