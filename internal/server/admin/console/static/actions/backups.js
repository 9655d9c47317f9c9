// Files that leave and reach the broker: backups, and Mosquitto's password and ACL files.

import { Failure } from "../lib/api.js";
import * as directory from "../lib/directory.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted } from "../lib/format.js";
import { ask, FieldError } from "../parts/dialog.js";
import { checkbox, confirmationField, field, input } from "../parts/form.js";
import { takesACL } from "../settings/rules.js";
import { contentsOf, showNewGroup } from "./groups.js";

/** @import { GroupSettings } from "../lib/directory.js" */

/**
 * Asks whether a backup can be taken, since the browser would save a refusal as if it were one.
 * @param {string} address
 * @returns {Promise<number>} About how many bytes it has, or 0.
 */
async function probe(address) {
  const head = await fetch(address, { method: "HEAD", cache: "no-store" });
  if (head.ok) return Number(head.headers.get("ActorMQ-Estimated-Bytes"));
  const again = await fetch(address, { cache: "no-store" }); // for the reason, which is in the body
  if (again.ok) return Number(await again.body?.cancel().then(() => 0));
  const { error = `the broker answered ${again.status}` } = await again.json().catch(() => ({}));
  throw new Failure(again.status, error);
}

/** @param {string} group Empty for the whole broker. */
export function downloadBackup(group) {
  const address = directory.backupURL(group);
  async function act() {
    Object.assign(document.createElement("a"), { href: address, download: "" }).click();
    return "The browser is downloading the backup. It is whole only if the download ends without an error.";
  }
  ask({
    title: group ? `Back up the group ${group}` : "Back up the whole broker",
    body: h("p", {}, "A backup has the messages, and the groups and users that the configuration file does not declare. It holds password hashes and bridges' secrets, so guard it."),
    verb: "Download",
    plan: () => probe(address).then((size) => ({ summary: size > 0 && `It has about ${bytes(size)}.`, act })),
  });
}

/** @type {(form: FormData, name: string) => File | undefined} */
function fileIn(form, name) {
  const file = form.get(name);
  return file instanceof File && file.name !== "" ? file : undefined;
}

/** @param {unknown} error */
function unlessMissing(error) {
  if (!(error instanceof Failure && error.status === 404)) throw error;
}

/** @param {import("../parts/dialog.js").Answers} answer */
const nameIn = (answer) => answer("name") || answer("from");

export function restoreGroup() {
  ask({
    title: "Restore a group",
    body: (answer) => [
      field("Backup", h("input", { type: "file", name: "backup", required: true }), "Of that group, or of a whole broker."),
      h("div", { class: "pair" },
        field("Group in the backup", input({ name: "from", required: true })),
        field("Restore it as", input({ name: "name", placeholder: "The same name" }))),
      checkbox("replace", "Replace a group that has the name"),
      answer("replace") && nameIn(answer) && confirmationField(nameIn(answer)),
    ],
    verb: "Restore",
    planRestsOn: ["from", "name", "replace"],
    async plan(answer) {
      const [from, name] = [answer("from"), nameIn(answer)];
      if (!from) return { summary: "Name the group to restore." };
      const old = /^\.+$/.test(name) ? undefined : await directory.readGroup(name).catch(unlessMissing);
      /** @type {import("../parts/dialog.js").Act} */
      async function act(_, form) {
        const restored = await directory.restoreGroup(name, from, Boolean(old), fileIn(form, "backup") ?? new Blob());
        showNewGroup(name);
        const text = `Restored ${name}, with ${counted(restored.users, "user")} and ${bytes(restored.bytes)} of records.`;
        return restored.suspended ? { text: `${text} It is suspended.`, tone: "warn" } : text;
      }
      if (!old) return { summary: `The group ${name} appears once all of the backup has been read.`, act };
      if (!answer("replace")) return { summary: `The group ${name} exists. Restore under another name, or replace it.` };
      const { words, messages } = await contentsOf(old);
      return { summary: `Replacing ${name} deletes ${words}. It cannot be undone.`, verb: messages ? `Replace, deleting ${messages}` : "Replace", act };
    },
  });
}

/**
 * The text of a chosen file, in UTF-8 or in UTF-16 with a byte-order mark.
 * @param {FormData} form
 * @param {string} name
 */
async function textIn(form, name) {
  const file = fileIn(form, name);
  if (!file) return undefined;
  const content = new Uint8Array(await file.arrayBuffer());
  const encoding = content[0] === 0xff ? "utf-16le" : content[0] === 0xfe ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(content);
  } catch {
    throw new FieldError(name, `the file ${file.name} is not UTF-8 text; save it as UTF-8`);
  }
}

/** @param {GroupSettings} group */
export function importFiles(group) {
  ask({
    title: `Import Mosquitto's files into ${group.name}`,
    body: [
      field("Password file", h("input", { type: "file", name: "passwords" }), "Users of an earlier import that it lacks are deleted, and their clients are disconnected."),
      takesACL(group) && [
        field("ACL file", h("input", { type: "file", name: "acl" }), "It replaces an earlier one. What it does not allow is refused."),
        group.acl_rules !== undefined && checkbox("remove_acl", `Remove the ACL file, with its ${counted(group.acl_rules, "rule")}`),
      ],
    ],
    verb: "Import",
    async act(answer, form) {
      const files = { passwords: await textIn(form, "passwords"), acl: await textIn(form, "acl"), remove_acl: answer("remove_acl") !== "" };
      const done = await directory.importFiles(group.name, files);
      return `Added ${counted(done.users_added, "user")}, changed ${count(done.users_changed)} and removed ${count(done.users_removed)}. ` +
        `The group has ${counted(done.acl_rules, "ACL rule")}.`;
    },
  });
}
