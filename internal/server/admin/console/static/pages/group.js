// One group, and a section of its settings.

import { downloadBackup } from "../actions/backups.js";
import { deleteGroup, resumeGroup, suspendGroup } from "../actions/groups.js";
import { reloader } from "../actions/reload.js";
import { figuresOf, readGroup } from "../lib/directory.js";
import { h } from "../lib/dom.js";
import { counted, sentence } from "../lib/format.js";
import { runsBroker } from "../lib/rights.js";
import { href, param } from "../lib/route.js";
import { operator } from "../lib/session.js";
import { action, dotted, heading } from "../parts/blocks.js";
import { link, listLink } from "../parts/links.js";
import { standingBadges, whySuspended } from "../parts/standing.js";
import { bridgesSection } from "../settings/bridges.js";
import { loginsSection } from "../settings/logins.js";
import { policiesSection } from "../settings/policies.js";
import { quotasSection } from "../settings/quotas.js";
import { routesSection } from "../settings/routes.js";
import { rolesSection } from "../settings/rules.js";
import { usersSection } from "../settings/users.js";

/**
 * @import { GroupSettings } from "../lib/directory.js"
 * @import { View } from "../lib/dom.js"
 * @import { Group } from "../lib/types.js"
 * @typedef {(group: GroupSettings, figures: Group | undefined) => Promise<() => View>} Section
 */

/** @type {Map<string, [label: string, section: Section]>} By the parameter `show`. */
const sections = new Map([
  ["quotas", ["Quotas and limits", quotasSection]],
  ["policies", ["Policies", policiesSection]],
  ["users", ["Users", usersSection]],
  ["roles", ["Roles and rules", rolesSection]],
  ["routes", ["Routes", routesSection]],
  ["bridges", ["Bridges", bridgesSection]],
  ["logins", ["Logins", loginsSection]],
]);

/** @type {import("../lib/live.js").Page} */
export function groupPage() {
  const reload = reloader();
  return async () => {
    const name = param("name") || operator.group || "default";
    const show = sections.has(param("show")) ? param("show") : "quotas";
    const [group, figures] = await Promise.all([readGroup(name), figuresOf(name)]);
    const section = await sections.get(show)?.[1](group, figures);
    return () => [
      heading({
        title: name,
        parents: [listLink("groups")],
        badges: standingBadges(group, figures?.outage),
        about: dotted(
          counted(group.user_count, "user"),
          figures && !figures.outage && [counted(figures.totals.connections, "connection"), " · ", counted(figures.totals.pending, "pending message")],
          link("", { group: name }, "Overview")),
        actions: runsBroker() && actions(group, reload.start),
      }),
      notes(group, figures),
      reload.view(),
      h("nav", { class: "tabs", "aria-label": "Sections" }, [...sections].map(([key, [label]]) =>
        h("a", { href: href("group", { name, show: key }), "aria-current": key === show ? "page" : undefined }, label))),
      section?.(),
    ];
  };
}

/** @type {(group: GroupSettings, reload: () => void) => View} */
const actions = (group, reload) => [
  group.origin !== "api" && action("Reload", reload),
  action("Back up", () => downloadBackup(group.name)),
  !group.suspended && action("Suspend", () => suspendGroup(group)),
  (group.suspended_by === "operator" || group.suspended_by === "restore") && action("Resume", () => resumeGroup(group)),
  group.origin !== "file" && group.name !== "default" && action("Delete", () => deleteGroup(group), "bad"),
];

/** @type {(group: GroupSettings, figures: Group | undefined) => View} */
function notes(group, figures) {
  /** @type {(tone: string, lead: string, text: string) => View} */
  const callout = (tone, lead, text) => h("p", { class: `callout name ${tone}` }, h("strong", {}, lead), ` ${text}`);
  return [
    figures?.outage && callout("bad", "Not running.", sentence(figures.outage)),
    !figures && callout("bad", "Not running.", "No node of the cluster answers for it now."),
    group.suspended && callout("bad", "Suspended: it refuses every login, and keeps its messages.", whySuspended(group) ?? ""),
    group.origin === "file" && callout("plain", "Declared in the configuration file.", `To change its settings, edit the file and reload.${operator.may_change ? " Users can also be added here." : ""}`),
    group.origin === "api" && operator.may_change && !runsBroker() && h("p", { class: "muted" }, "You can change this group's users. Its other settings are for an admin of the whole broker."),
    (group.warnings ?? []).map((warning) => callout("warn", "Probably a mistake:", warning)),
  ];
}
