// The page-long lists: search, sort, table and pager in one box.

import { h } from "../lib/dom.js";
import { amend, param } from "../lib/route.js";
import { scope, spansGroups } from "../lib/session.js";
import { empty, figure } from "./blocks.js";
import { segments } from "./form.js";
import { lastOffset, limit, offset, offsetPager, searchBox } from "./paging.js";
import { table } from "./table.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Params } from "../lib/route.js"
 * @import { List } from "../lib/types.js"
 * @import { Column } from "./table.js"
 */

/**
 * Asks for the part of a list that the page's address names.
 * @template {List<unknown>} Answer
 * @param {(params: Params) => Promise<Answer>} read
 * @param {string} usualSort
 * @returns {Promise<Answer & {sort: string}>}
 */
export async function loadList(read, usualSort) {
  const [asked, sort] = [location.hash, param("sort") || usualSort];
  const list = await read({ group: scope(), search: param("search"), state: param("state"), sort, offset: offset(), limit: limit() });
  const pastTheEnd = offset() > lastOffset(list.total);
  if (pastTheEnd && location.hash === asked) amend({ offset: lastOffset(list.total) });
  return { ...list, sort };
}

/**
 * @template {{name: string, group?: string, kind?: string}} Row
 * @param {object} parts
 * @param {string} parts.noun What the rows are, in the plural.
 * @param {List<Row> & {sort: string}} parts.list
 * @param {(Column<Row> | false)[]} parts.columns
 * @param {View} parts.none What to show if there are no rows at all.
 * @param {boolean} [parts.byState] Offers to keep only those online, or offline.
 */
export function listing({ noun, list, columns, none, byState }) {
  const narrowed = Boolean(param("search") || param("state"));
  const sorting = { by: list.sort, change: (/** @type {string} */ sort) => amend({ sort, offset: 0 }) };
  const key = (/** @type {Row} */ row) => `${row.group} ${row.kind} ${row.name}`;
  return h("section", { class: "card", key: noun },
    h("header", { class: "row" },
      searchBox(`Search ${noun}`),
      byState && segments("State", { "": "All", online: "Online", offline: "Offline" }, param("state"), (state) => amend({ state, offset: 0 }))),
    list.items.length > 0
      ? [table({ label: noun, columns, rows: list.items, key, sorting }), offsetPager(list.total)]
      : narrowed ? noMatch(noun) : none);
}

/**
 * What a search that finds nothing shows.
 * @param {string} noun
 */
export function noMatch(noun) {
  return empty("trace", `No ${noun} match`, scope() ? `Only the group ${scope()} was searched.` : "Try a shorter part of the name.",
    h("button", { onclick: () => amend({ search: "", state: "", cursor: "" }) }, "Show all"));
}

/**
 * The column that names each row's group, where there may be several.
 * @returns {Column<{group: string}> | false}
 */
export const groupColumn = () => spansGroups() && { title: "Group", kind: "text", sort: "group", cell: (row) => row.group };

/** @type {Column<{pending: number, consumers: number, enqueued: number, dequeued: number}>[]} ActiveMQ's four figures. */
export const fourFigures = [
  { title: "Pending", kind: "number", sort: "pending", cell: (row) => figure(row.pending, "strong") },
  { title: "Consumers", kind: "number", sort: "consumers", cell: (row) => figure(row.consumers) },
  { title: "Enqueued", kind: "number", sort: "enqueued", cell: (row) => figure(row.enqueued) },
  { title: "Dequeued", kind: "number", sort: "dequeued", cell: (row) => figure(row.dequeued) },
];
