// Creating, suspending, resuming and deleting a group.

import * as directory from "../lib/directory.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { href, param } from "../lib/route.js";
import { groups, groupsChanged } from "../lib/session.js";
import { ask, attempt } from "../parts/dialog.js";
import { edit } from "../parts/editor.js";
import { text } from "../parts/fields.js";
import { confirmationField } from "../parts/form.js";
import { allowAnonymous } from "../settings/logins.js";
import { quotaFields } from "../settings/quotas.js";
import { newSource } from "../settings/sources.js";

/** @import { GroupSettings } from "../lib/directory.js" */

/**
 * Warns that a broker which lets every client in stops doing so.
 * @param {number} [users] How many the default group has.
 */
export const firstLoginNote = (users) => groups().length === 1 && groups()[0] === "default" && users === 0 &&
  "A broker without users or groups lets every client in. After this one, clients need a login unless their group lets them in without.";

/** @param {string} name */
export function showNewGroup(name) {
  groupsChanged();
  location.assign(href("group", { name }));
}

/** @param {number} [users] As for firstLoginNote. */
export function createGroup(users) {
  edit({
    title: "Create a group",
    about: ["It gets its own queues, topics, client ids and users. ", firstLoginNote(users)],
    layout: [{ fields: [text("name", "Name", { required: true }), allowAnonymous] }, { fold: "Quotas", fields: quotaFields }],
    opened: {},
    source: newSource((settings) => directory.createGroup(settings).then(({ name }) => showNewGroup(name))),
    verb: "Create",
    done: "Created the group.",
  });
}

/**
 * What a group holds, in words, and how many messages that is if it is known.
 * @param {GroupSettings} group
 */
export async function contentsOf({ name, user_count: users }) {
  const figures = await directory.figuresOf(name);
  if (!figures || figures.outage) return { words: `${counted(users, "user")} and all its messages and sessions, which cannot be counted while it is not running` };
  const { pending, retained, scheduled, subscribers, queues, connections } = figures.totals;
  const messages = counted(pending + retained + scheduled, "message");
  return {
    messages,
    words: `${messages} (waiting, retained or scheduled), ${counted(queues, "queue")}, ${counted(subscribers, "session")} (MQTT or durable), ` +
      `and ${counted(users, "user")}. It closes ${counted(connections, "connection")}`,
  };
}

/** @param {GroupSettings} group */
export function suspendGroup({ name }) {
  ask({
    title: `Suspend the group ${name}?`,
    body: h("p", {}, "Its logins are refused and its bridges stop until it is resumed. It keeps its messages."),
    verb: "Suspend",
    destructive: true,
    async plan() {
      const connections = (await directory.figuresOf(name))?.totals.connections;
      return {
        summary: connections === undefined ? "Its connections cannot be counted now." : `This closes ${counted(connections, "connection")}.`,
        act: () => directory.changeGroup({ name }, { suspended: true }).then(() => `Suspended ${name}.`),
      };
    },
  });
}

/** @param {GroupSettings} group */
export const resumeGroup = ({ name }) => attempt(() => directory.changeGroup({ name }, { suspended: false }).then(() => `Resumed ${name}.`));

/**
 * The version that was shown goes along, so that a second try cannot delete a new group of the same name.
 * @param {GroupSettings} group
 */
export function deleteGroup(group) {
  ask({
    title: `Delete the group ${group.name}?`,
    body: confirmationField(group.name),
    verb: "Delete",
    destructive: true,
    leadsTo: href("groups", { group: param("group") === group.name ? "" : param("group") }),
    async plan() {
      const { words, messages } = await contentsOf(group);
      return {
        summary: `This deletes ${words}. Whatever arrives meanwhile goes too. It cannot be undone.`,
        verb: messages && `Delete, with ${messages}`,
        act: () => directory.deleteGroup(group).then(groupsChanged).then(() => `Deleted the group ${group.name}.`),
      };
    },
  });
}
