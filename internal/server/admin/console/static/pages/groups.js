// The groups, each with its use against its quota.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted } from "../lib/format.js";
import { badge, detail, figure, heading, meter } from "../parts/blocks.js";
import { link } from "../parts/links.js";
import { listing, loadList } from "../parts/listing.js";

/**
 * @import { Group, Quota } from "../lib/types.js"
 * @import { Column } from "../parts/table.js"
 */

/** @type {import("../lib/live.js").Page} */
export const groupsPage = () => async () => {
  const list = await loadList(api.groups, "name");
  return () => [
    heading({ title: "Groups", about: "Each has its own names, logins and quota. A bar shows use against a limit." }),
    listing({
      noun: "groups",
      list,
      columns: [
        { title: "Name", kind: "main", sort: "name", cell: groupName },
        { title: "Pending", kind: "number", sort: "pending", cell: (group) => figure(group.totals.pending, "strong") },
        useColumn("Connections", "connections", count, "connections"),
        useColumn("Destinations", "destinations", count),
        useColumn("Subscriptions", "subscriptions", count),
        useColumn("Disk", "disk_bytes", bytes, "bytes"),
        useColumn("Memory", "memory_bytes", bytes),
        useColumn("Messages/s", "messages_per_second", count),
        useColumn("Bytes/s", "bytes_per_second", bytes),
      ],
      none: false, // an operator always sees a group
    }),
  ];
};

/** @param {Group} group */
function groupName({ name, suspended, outage, users }) {
  return [
    link("", { group: name }, name),
    suspended && badge("suspended", "bad"),
    outage && badge("not running", "bad"),
    detail(counted(users, "user"), outage),
  ];
}

/**
 * @param {string} title
 * @param {keyof Quota} quota
 * @param {(n: number) => string} format
 * @param {string} [sort]
 * @returns {Column<Group>}
 */
function useColumn(title, quota, format, sort) {
  /** @param {Group} group */
  function cell(group) {
    const { used, limit } = group.quota[quota];
    return [h("span", { class: used === 0 && "muted" }, format(used)), limit > 0 && [detail(`of ${format(limit)}`), meter(title, used / limit)]];
  }
  return { title, kind: "number", sort, cell };
}
