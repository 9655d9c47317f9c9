// The logins, sends and subscriptions that the broker has refused.

import { reader } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { ago, detail, figure } from "./blocks.js";

/**
 * @import { Params } from "../lib/route.js"
 * @import { List, Refusal } from "../lib/types.js"
 * @import { Column } from "./table.js"
 */

/** @type {(params: Params) => Promise<List<Refusal & {group: string, client: string}>>} */
export const readRefusals = reader("refusals");

/** @type {Column<Refusal>[]} */
export const refusalColumns = [
  {
    title: "Cause",
    kind: "wide",
    cell: (row) => [
      h("span", { class: "name" }, sentence(row.cause)),
      detail(row.request, row.destination, row.user, `from ${row.remote_address}`, row.listener && `at ${row.listener}`, row.node),
    ],
  },
  { title: "Times", kind: "number", sort: "count", cell: (row) => figure(row.count, "strong") },
  { title: "Latest", kind: "number", sort: "at", cell: (row) => ago(row.at) },
];
