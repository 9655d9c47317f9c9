// The API's requests about groups, their settings and their users.

import { call, Failure, groups, url } from "./api.js";

/**
 * @import { Settings } from "./patch.js"
 * @import { Params } from "./route.js"
 * @import { Group, List } from "./types.js"
 * @typedef {"operator" | "restore" | "file" | "removal"} Suspension
 * @typedef {{name: string, origin: "api" | "file" | "removed", suspended: boolean, suspended_by?: Suspension}} Entry
 * @typedef {Entry & {version: string, warnings?: string[]}} Versioned
 * @typedef {Settings & Versioned & {user_count: number, acl_rules?: number, file_keys?: string[]}} GroupSettings
 * @typedef {Settings & Versioned & {group: string, has_password: boolean, role?: string, roles?: string[]}} User
 * @typedef {{connections: number, offline_sessions: number, pending: number}} Usage
 * @typedef {{users_added: number, users_changed: number, users_removed: number, acl_rules: number}} Imported
 * @typedef {{group: string, records: number, bytes: number, users: number, suspended: boolean}} Restored
 */

/** The broker shows this in place of a secret, and keeps the secret when it gets this back. */
export const withheld = "********";

/** @type {(group: string, rest?: string) => string} */
const pathOf = (group, rest = "") => `groups/${encodeURIComponent(group)}${rest}`;

/** @type {(params: Params) => Promise<List<Group & Entry>>} */
export const listGroups = (params) => call("GET", "groups", params);

/** @type {(name: string) => Promise<Group | undefined>} A group's figures. A cluster has none while the group has no leader. */
export const figuresOf = (name) => groups({ group: name }).then(({ items }) => items[0], (error) => {
  if (error instanceof Failure && error.status === 503) return undefined;
  throw error;
});

/** @type {(name: string) => Promise<GroupSettings>} */
export const readGroup = (name) => call("GET", pathOf(name), {});

/** @type {(settings: Settings) => Promise<GroupSettings>} */
export const createGroup = (settings) => call("POST", "groups", {}, settings);

/** @type {(group: {name: string, version?: string}, patch: Settings) => Promise<GroupSettings>} */
export const changeGroup = ({ name, version }, patch) => call("PATCH", pathOf(name), { if_version: version }, patch);

/** @type {(group: Versioned) => Promise<unknown>} */
export const deleteGroup = ({ name, version }) => call("DELETE", pathOf(name), { if_version: version });

/** @type {(group: string, files: {passwords?: string, acl?: string, remove_acl?: boolean}) => Promise<Imported>} */
export const importFiles = (group, files) => call("POST", pathOf(group, "/import"), {}, files);

/** @type {(group: string) => string} Where a group's backup is, or for "" the broker's. */
export const backupURL = (group) => url(group ? pathOf(group, "/backup") : "backup", {});

/** @type {(group: string, from: string, replace: boolean, backup: Blob) => Promise<Restored>} */
export const restoreGroup = (group, from, replace, backup) => call("POST", pathOf(group, "/restore"), { from, replace: String(replace) }, backup);

/** @type {(group: string, params: Params) => Promise<List<User>>} */
export const listUsers = (group, params) => call("GET", pathOf(group, "/users"), params);

/** @type {(user: User) => Promise<User>} */
export const readUser = ({ group, name }) => call("GET", pathOf(group, "/user"), { name });

/** @type {(user: User) => Promise<Usage>} */
export const usageOf = ({ group, name }) => call("GET", pathOf(group, "/user/usage"), { name });

/** @type {(group: string, settings: Settings) => Promise<User>} */
export const addUser = (group, settings) => call("POST", pathOf(group, "/users"), {}, settings);

/** @type {(user: {group: string, name: string, version?: string}, patch: Settings) => Promise<User>} */
export const changeUser = ({ group, name, version }, patch) => call("PATCH", pathOf(group, "/user"), { name, if_version: version }, patch);

/** @type {(user: User) => Promise<unknown>} */
export const deleteUser = ({ group, name, version }) => call("DELETE", pathOf(group, "/user"), { name, if_version: version });
