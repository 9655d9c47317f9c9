// The groups, each with its use against its quota.

import { downloadBackup, restoreGroup } from "../actions/backups.js";
import { createGroup } from "../actions/groups.js";
import { reloader } from "../actions/reload.js";
import { listGroups } from "../lib/directory.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted } from "../lib/format.js";
import { runsBroker } from "../lib/rights.js";
import { action, detail, figure, heading, meter } from "../parts/blocks.js";
import { link } from "../parts/links.js";
import { listing, loadList } from "../parts/listing.js";
import { standingBadges, whySuspended } from "../parts/standing.js";

/**
 * @import { Entry } from "../lib/directory.js"
 * @import { Group, Quota } from "../lib/types.js"
 * @import { Column } from "../parts/table.js"
 */

/** @type {import("../lib/live.js").Page} */
export function groupsPage() {
  const reload = reloader();
  return async () => {
    const list = await loadList(listGroups, "name");
    return () => [
      heading({
        title: "Groups",
        about: "Each has its own names, logins and quota. A bar shows use against a limit.",
        actions: runsBroker() && [
          action("Reload", reload.start),
          action("Back up", () => downloadBackup("")),
          action("Restore a group", restoreGroup),
          action("Create a group", () => createGroup(list.items[0]?.users), "solid accent"),
        ],
      }),
      reload.view(),
      listing({ noun: "groups", list, columns, none: false }), // an operator always sees a group
    ];
  };
}

/** @type {Column<Group & Entry>[]} */
const columns = [
  { title: "Name", kind: "main", sort: "name", cell: groupName },
  { title: "Pending", kind: "number", sort: "pending", cell: (group) => figure(group.totals.pending, "strong") },
  useColumn("Connections", "connections", count, "connections"),
  useColumn("Destinations", "destinations", count),
  useColumn("Subscriptions", "subscriptions", count),
  useColumn("Disk", "disk_bytes", bytes, "bytes"),
  useColumn("Memory", "memory_bytes", bytes),
  useColumn("Messages/s", "messages_per_second", count),
  useColumn("Bytes/s", "bytes_per_second", bytes),
];

/** @param {Group & Entry} group */
function groupName(group) {
  const { name, outage, users } = group;
  return [link("group", { name }, name), standingBadges(group, outage), detail(counted(users, "user"), whySuspended(group), outage)];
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
