// The two ways in which a group's page shows settings: as labelled values, and as a list of entries.

import { h } from "../lib/dom.js";
import { listOf, objectOf, same } from "../lib/patch.js";
import { runsBroker } from "../lib/rights.js";
import { action, card, detail, facts } from "../parts/blocks.js";
import { ask } from "../parts/dialog.js";
import { commit, edit, fieldsOf } from "../parts/editor.js";
import { table } from "../parts/table.js";
import { entrySource, groupSource } from "./sources.js";

/**
 * @import { GroupSettings } from "../lib/directory.js"
 * @import { View } from "../lib/dom.js"
 * @import { Settings } from "../lib/patch.js"
 * @import { Layout, Source } from "../parts/editor.js"
 * @import { Field } from "../parts/fields.js"
 * @import { Column } from "../parts/table.js"
 *
 * @typedef {object} Panel Settings that are changed together.
 * @property {string} title
 * @property {string} about
 * @property {Layout} layout
 * @property {string} [key] The one that holds them all, if they can be turned off as a whole.
 *
 * @typedef {object} Entries A list in a group's settings.
 * @property {string} key
 * @property {string} title
 * @property {string} noun
 * @property {string} about
 * @property {Field} identity The field that names an entry.
 * @property {boolean} [keepsName] That field cannot be changed later.
 * @property {Layout} layout The other fields.
 * @property {(entry: Settings) => string} removal What follows when one is removed.
 * @property {(group: GroupSettings) => Settings[]} [read] For what is not stored as a list.
 * @property {(group: string, opened?: Settings) => Source} [source]
 * @property {(entry: Settings) => View} [status] What stands beside its name.
 */

/** @param {GroupSettings} group */
export const mayEdit = (group) => runsBroker() && group.origin === "api";

/** @param {View} words */
export const note = (words) => h("p", { class: "padded muted name" }, h("span", {}, words));

/**
 * Says where settings are changed, if the file declares them.
 * @param {GroupSettings} group
 * @param {string[]} keys
 */
function fileNote(group, keys) {
  const declared = group.origin === "file" ? keys : keys.filter((key) => group.file_keys?.includes(key));
  const place = group.name === "default" ? ["at its top, or under ", h("code", {}, "groups.default")] : ["under ", h("code", {}, `groups.${group.name}`)];
  return declared.length > 0 && h("footer", { class: "declared muted name" },
    "Set in the configuration file, ", place, ": ", declared.map((key, i) => [i > 0 && ", ", h("code", {}, key)]), ".");
}

/**
 * @param {GroupSettings} group
 * @param {Panel} panel
 * @param {View} [content] What stands in place of the values.
 */
export function panelCard(group, { title, about, layout, key }, content) {
  const fields = fieldsOf(layout);
  const isSet = fields.some((field) => field.text(group));
  const done = `Saved the settings of ${group.name}.`;
  const offered = layout.map((part) => ({ ...part, fields: part.fields.filter(({ keys }) => !keys.some((one) => group.file_keys?.includes(one))) }));
  const change = () => edit({ title: `${title}: ${group.name}`, about, layout: offered, opened: group, source: groupSource(group.name), done });
  /** @param {string} whole */
  const turnOff = (whole) => ask({
    title: `Turn off “${title}” for ${group.name}?`,
    body: h("p", {}, "These settings are removed, with their secrets, and nobody can log in this way any more."),
    verb: "Turn off",
    destructive: true,
    act: () => commit(groupSource(group.name), (stored) => unchanged(stored[whole], group[whole], { ...stored, [whole]: undefined })).then(() => done),
  });
  return card(title,
    mayEdit(group) && h("div", { class: "row" }, key && isSet && action("Turn off", () => turnOff(key), "bad"), action(key && !isSet ? "Set up" : "Change", change)),
    content ?? (isSet ? facts(fields.map((field) => [field.label, field.text(group)])) : note(`Nothing is set. ${about}`)),
    fileNote(group, [...new Set(fields.flatMap(({ keys }) => keys.map((path) => path.replace(/\..*/, ""))))]));
}

/**
 * Returns the outcome of a removal, if what is stored is still what the operator agreed to remove.
 * @template Outcome
 * @param {import("../lib/patch.js").Value} stored
 * @param {import("../lib/patch.js").Value} shown
 * @param {Outcome} outcome
 */
function unchanged(stored, shown, outcome) {
  if (!same(stored, shown)) throw new Error("another operator has changed this meanwhile; cancel, and look at it again");
  return outcome;
}

/**
 * @param {GroupSettings} group
 * @param {Entries} list
 */
export function entriesCard(group, list) {
  const { key, title, noun, about, identity, keepsName, layout, removal, status } = list;
  const entries = list.read?.(group) ?? listOf(group[key]).map(objectOf);
  /** @param {Settings} [opened] */
  const source = (opened) => list.source?.(group.name, opened) ?? entrySource(group.name, key, identity.text, opened);
  const named = layout.map((part, i) => (i === 0 ? { ...part, fields: [identity, ...part.fields] } : part));

  const add = () => edit({ title: `Add a ${noun} to ${group.name}`, about, layout: named, opened: {}, source: source(), verb: "Add", done: `Added the ${noun}.` });
  /** @param {Settings} opened */
  const change = (opened) => edit({
    title: `Change the ${noun} ${identity.text(opened)}`, about, layout: keepsName ? layout : named, opened, source: source(opened), done: `Saved the ${noun}.`,
  });
  /** @param {Settings} opened */
  const remove = (opened) => ask({
    title: `Remove the ${noun} ${identity.text(opened)}?`,
    body: h("p", { class: "name" }, removal(opened)),
    verb: "Remove",
    destructive: true,
    act: () => commit(source(opened), (stored) => unchanged(stored, opened, undefined)).then(() => `Removed the ${noun}.`),
  });

  /** @type {(Column<Settings> | false)[]} */
  const columns = [
    { title: identity.label, kind: "main", cell: (entry) => [h("span", { class: "name" }, identity.text(entry)), status?.(entry)] },
    { title: "Settings", kind: "wide", cell: (entry) => summary(fieldsOf(layout), entry) },
    mayEdit(group) && { title: "Actions", kind: "actions", cell: (entry) => [action("Change", () => change(entry), "quiet"), action("Remove", () => remove(entry), "quiet bad")] },
  ];
  return card(title, mayEdit(group) && action(`Add a ${noun}`, add),
    entries.length > 0 ? table({ label: title.toLowerCase(), rows: entries, key: (entry) => identity.text(entry), columns }) : note(`There are none. ${about}`),
    fileNote(group, [key]));
}

/**
 * The fields that are set, one a line.
 * @param {Field[]} fields
 * @param {Settings} settings
 */
export function summary(fields, settings) {
  const set = fields.map((field) => ({ label: field.label, value: field.text(settings) })).filter(({ value }) => value);
  if (set.length === 0) return detail("Nothing is set");
  return h("dl", { class: "summary" }, set.map(({ label, value }) => h("div", { key: label }, h("dt", {}, `${label}: `), h("dd", { class: "name" }, value))));
}
