// Where an editor's settings are kept: in a group, in one of its lists or roles, or in a user.

import * as directory from "../lib/directory.js";
import { listOf, mergePatch, objectOf, own, same } from "../lib/patch.js";
import { FieldError } from "../parts/dialog.js";

/**
 * @import { User } from "../lib/directory.js"
 * @import { Settings } from "../lib/patch.js"
 * @import { Source } from "../parts/editor.js"
 */

const gone = () => new Error("another operator has changed or removed this meanwhile; cancel, and look at the list again");

/** @type {(create: (settings: Settings) => Promise<unknown>) => Source} */
export const newSource = (create) => async () => ({ settings: {}, write: (next = {}) => create(next) });

/** @type {(name: string) => Source} */
export const groupSource = (name) => async () => {
  const group = await directory.readGroup(name);
  return { settings: group, write: (next = {}) => directory.changeGroup(group, mergePatch(group, next)) };
};

/**
 * An entry of a list. Others may move it or change it meanwhile, so it is found by what it holds.
 * @param {string} name The group's.
 * @param {string} key The list's.
 * @param {(entry: Settings) => string} identity What stays the same when an entry is changed.
 * @param {Settings} [opened] Left out for a new entry.
 * @returns {Source}
 */
export const entrySource = (name, key, identity, opened) => async () => {
  const group = await directory.readGroup(name);
  const entries = listOf(group[key]).map(objectOf);
  const namesakes = opened ? entries.filter((entry) => identity(entry) === identity(opened)) : [];
  const entry = namesakes.length === 1 ? namesakes[0] : namesakes.find((other) => same(other, opened));
  if (opened && !entry) throw gone();
  const index = entry ? entries.indexOf(entry) : entries.length;
  return {
    settings: entry ?? {},
    write: (next) => directory.changeGroup(group, { [key]: entries.toSpliced(index, 1, ...(next ? [next] : [])) }),
    locate: ([list, position, ...rest]) => (list === key && position === String(index + 1) ? rest : undefined),
  };
};

/**
 * A role, as its name and its rules.
 * @param {string} name The group's.
 * @param {Settings} [opened] Left out for a new role.
 * @returns {Source}
 */
export const roleSource = (name, opened) => async () => {
  const group = await directory.readGroup(name);
  const rulesOf = (/** @type {Settings} */ role) => own(objectOf(group.roles), String(role.name));
  if (opened && rulesOf(opened) === undefined) throw gone();
  return {
    settings: opened ? { name: opened.name, rules: rulesOf(opened) } : {},
    async write(next) {
      if (!opened && next && rulesOf(next) !== undefined) throw new FieldError("name", "the group has a role of this name already");
      return directory.changeGroup(group, { roles: { [String((opened ?? next)?.name)]: next ? (next.rules ?? []) : null } });
    },
    locate: ([, , ...rest]) => (rest.length > 0 ? ["rules", ...rest] : ["name"]),
  };
};

/** @type {(user: User) => Settings} */
export const settingsOf = (user) => ({ ...user, password: user.has_password ? directory.withheld : undefined });

/** @type {(opened: User) => Source} */
export const userSource = (opened) => async () => {
  const user = await directory.readUser(opened);
  const settings = settingsOf(user);
  return { settings, write: (next = {}) => directory.changeUser(user, mergePatch(settings, next)) };
};
