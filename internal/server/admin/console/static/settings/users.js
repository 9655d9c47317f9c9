// A group's users. The group's own admins may change them too.

import { importFiles } from "../actions/backups.js";
import { firstLoginNote } from "../actions/groups.js";
import * as directory from "../lib/directory.js";
import { h } from "../lib/dom.js";
import { counted, sentence } from "../lib/format.js";
import { runsBroker } from "../lib/rights.js";
import { operator } from "../lib/session.js";
import { action, badge, detail, empty } from "../parts/blocks.js";
import { ask, attempt } from "../parts/dialog.js";
import { edit, fieldsOf } from "../parts/editor.js";
import { choice, secret, text } from "../parts/fields.js";
import { listing, loadList } from "../parts/listing.js";
import { summary } from "./cards.js";
import { rolesField, rulesField } from "./rules.js";
import { newSource, settingsOf, userSource } from "./sources.js";

/**
 * @import { GroupSettings, User } from "../lib/directory.js"
 * @import { Field } from "../parts/fields.js"
 */

/** @type {(group: GroupSettings, ...first: Field[]) => import("../parts/editor.js").Layout} */
const layoutFor = (group, ...first) => [
  { fields: [
    ...first,
    secret("password", "Password", { hint: "Without one, it needs a client certificate." }),
    choice("role", "Console and API", ["read-only", "admin"], { hint: "Its role over this group on the HTTP port." }),
    rolesField(group, "roles", "Roles"),
    rulesField("rules", "Rules"),
  ] },
  { fold: "Certificate, or a password's hash", fields: [
    text("certificate", "Certificate's subject", { usual: "Any with its name", hint: "Such as CN=gateway-17, O=Acme. With none, no certificate is taken." }),
    secret("password_hash", "Password's hash", { hint: "As from mosquitto_passwd, in place of the password." }),
  ] },
];

/** @type {import("../pages/group.js").Section} */
export async function usersSection(group) {
  const list = await loadList(({ search, offset, limit }) => directory.listUsers(group.name, { search, offset, limit }), "name");
  const shown = fieldsOf(layoutFor(group));
  return () => [
    operator.may_change && h("div", { class: "row" },
      action("Add a user", () => addUser(group)),
      runsBroker() && action("Import Mosquitto's files", () => importFiles(group))),
    listing({
      noun: "users",
      list,
      columns: [
        { title: "Name", kind: "main", cell: userName },
        { title: "Settings", kind: "wide", cell: (user) => summary(shown, settingsOf(user)) },
        operator.may_change && { title: "Actions", kind: "actions", cell: (user) => userActions(group, user) },
      ],
      none: empty("clients", "No users", `A user logs in as ${loginOf({ group: group.name, name: "NAME" })}.`),
    }),
  ];
}

/** @param {{group: string, name: string}} user */
const loginOf = ({ group, name }) => (group === "default" ? name : `${group}:${name}`);

/** @param {User} user */
function userName({ group, name, origin, suspended, suspended_by: by, warnings = [] }) {
  return [
    h("span", { class: "name" }, name),
    suspended && badge("suspended", "bad"),
    origin === "file" && [badge("in the file"), detail(`${by === "file" ? "Resume" : "Change"} it in the configuration file, under the users of ${group}, or in its password file.`)],
    warnings.map((warning) => h("div", { class: "detail name toned warn" }, sentence(warning))),
  ];
}

/** @type {(group: GroupSettings, user: User) => import("../lib/dom.js").View} */
const userActions = (group, user) => [
  user.origin === "api" && action("Change", () => changeUser(group, user), "quiet"),
  !user.suspended && action("Suspend", () => suspendUser(user), "quiet"),
  user.suspended_by === "operator" && action("Resume", () => attempt(() => setSuspended(user, false)), "quiet"),
  user.origin === "api" && action("Delete", () => deleteUser(user), "quiet bad"),
];

/** @param {GroupSettings} group */
function addUser(group) {
  edit({
    title: `Add a user to ${group.name}`,
    about: [`It logs in as ${loginOf({ group: group.name, name: "NAME" })}. `, group.name === "default" && firstLoginNote(group.user_count)],
    layout: layoutFor(group, text("name", "Name", { required: true })),
    opened: {},
    source: newSource((settings) => directory.addUser(group.name, settings)),
    verb: "Add",
    done: "Added the user.",
  });
}

/** @type {(group: GroupSettings, user: User) => void} */
function changeUser(group, user) {
  edit({
    title: `Change the user ${loginOf(user)}`,
    about: ["A new password disconnects the clients that used the old one. New rules apply at once. ", ownLoginNote(user)],
    layout: layoutFor(group),
    opened: settingsOf(user),
    source: userSource(user),
    done: "Saved the user.",
  });
}

/** @param {User} user */
const ownLoginNote = ({ group, name }) => operator.group === group && [name, `${group}:${name}`].includes(operator.name) && h("strong", {}, "This is your own login.");

/** @type {(user: User, suspended: boolean) => Promise<string>} */
async function setSuspended({ group, name }, suspended) {
  await directory.changeUser({ group, name }, { suspended });
  return `${suspended ? "Suspended" : "Resumed"} ${loginOf({ group, name })}.`;
}

/**
 * What shutting a user out touches. A user can be shut out while its group is not running.
 * @param {User} user
 */
function touched(user) {
  return directory.usageOf(user).then(({ connections, offline_sessions: sessions, pending }) =>
    `This closes ${counted(connections, "connection")}. It leaves ${counted(sessions, "offline session")}, and ${counted(pending, "message")} waiting for its clients.`,
  (error) => `Its clients cannot be counted: ${error.message}.`);
}

/** @param {User} user */
function suspendUser(user) {
  ask({
    title: `Suspend the user ${loginOf(user)}?`,
    body: h("p", {}, "Its logins are refused until it is resumed. ", ownLoginNote(user)),
    verb: "Suspend",
    destructive: true,
    plan: async () => ({ summary: await touched(user), act: () => setSuspended(user, true) }),
  });
}

/** @param {User} user */
function deleteUser(user) {
  ask({
    title: `Delete the user ${loginOf(user)}?`,
    body: h("p", {}, "Its sessions stay, and go on collecting, until they are deleted or another user connects with their client id. ", ownLoginNote(user)),
    verb: "Delete",
    destructive: true,
    plan: async () => ({ summary: await touched(user), act: () => directory.deleteUser(user).then(() => `Deleted ${loginOf(user)}.`) }),
  });
}
