// Rules, and the roles that hold them.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { listOf, objectOf, same } from "../lib/patch.js";
import { card } from "../parts/blocks.js";
import { choice, pattern, text, toggle } from "../parts/fields.js";
import { select } from "../parts/form.js";
import { fieldset, rows, tickBoxes, ticks } from "../parts/lists.js";
import { entriesCard, note, panelCard } from "./cards.js";
import { roleSource } from "./sources.js";

/**
 * @import { GroupSettings } from "../lib/directory.js"
 * @import { Settings } from "../lib/patch.js"
 * @import { Edit, Field } from "../parts/fields.js"
 */

const allRights = ["read", "write", "create"];

/** @param {Settings} rule */
function grantOf(rule) {
  const effect = rule.deny ? "deny" : "allow";
  return { effect, rights: listOf(rule[effect]).map(String) };
}

/** @type {Field} */
const grant = {
  keys: ["allow", "deny"],
  label: "Rights",
  text: (rule) => `${grantOf(rule).effect} ${grantOf(rule).rights.join(", ")}`,
  open(opened) {
    const first = grantOf(opened);
    const held = allRights.filter((right) => first.rights.includes(right) || first.rights.includes("all"));
    const ticked = new Set(held);
    let { effect } = first;
    const oninput = (/** @type {Edit} */ event) => (effect = event.currentTarget.value);
    return {
      view: (scope) => fieldset(scope, `${scope.prefix}rights`, { look: "grant" },
        select({ name: `${scope.prefix}effect`, "aria-label": "Effect", value: effect, oninput }, ["allow", "deny"]), tickBoxes(allRights, ticked)),
      apply(rule) {
        const rights = allRights.filter((right) => ticked.has(right));
        if (effect === first.effect && same(rights, held)) return rule;
        return { ...rule, allow: undefined, deny: undefined, [effect]: same(rights, allRights) ? ["all"] : rights };
      },
    };
  },
};

const subject = pattern("On", ["queue", "topic", "mqtt", "temporary"]);

/** @type {(key: string, label: string) => Field} */
export const rulesField = (key, label) => rows(key, label,
  { noun: "rule", fields: [grant, subject], fresh: { allow: ["read"] }, text: (rule) => `${grant.text(rule)} on ${subject.text(rule)}` },
  { hint: "Deny wins over allow. Once any allow rule applies to a client, what no rule allows is refused. %u stands for the user, and %c for the client id." });

/** @type {(group: GroupSettings, key: string, label: string) => Field} */
export function rolesField(group, key, label) {
  const names = Object.keys(objectOf(group.roles));
  return ticks(key, label, names, { hint: names.length === 0 ? "The group defines no roles." : undefined });
}

/** @type {import("./cards.js").Entries} */
const roles = {
  key: "roles",
  title: "Roles",
  noun: "role",
  about: "A role is a named set of rules. A client gets the rules of all its roles, with its own and the group's.",
  identity: text("name", "Name", { required: true }),
  keepsName: true,
  layout: [{ fields: [rulesField("rules", "Rules")] }],
  removal: () => "Those who hold it lose its rules at once, both what they allow and what they deny.",
  read: (group) => Object.entries(objectOf(group.roles)).map(([name, rules]) => ({ name, rules })),
  source: roleSource,
};

/** @type {import("./cards.js").Panel} */
const everyone = {
  title: "Rules for every client",
  about: "New rules apply to connected clients at once.",
  layout: [{ fields: [
    rulesField("rules", "Rules"),
    toggle("deny_by_default", "Refuse what no rule allows", { hint: "Even to a client that has no rules." }),
    choice("on_denied", "A denied send that cannot be refused", ["drop", "disconnect"], { usual: "disconnect", hint: "With an ACL file the default is drop." }),
  ] }],
};

/** @type {import("../pages/group.js").Section} */
export const rolesSection = async (group) => () => [
  entriesCard(group, roles),
  h("div", { class: "halves" },
    panelCard(group, everyone),
    panelCard(group, {
      title: "Clients without a login",
      about: "Where the group lets such clients in, they get these beside the rules for every client.",
      layout: [{ fields: [rolesField(group, "anonymous_roles", "Roles"), rulesField("anonymous_rules", "Rules")] }],
    })),
  group.acl_rules !== undefined && card("ACL file", false, note([
    `${counted(group.acl_rules, "rule")} of a Mosquitto ACL file apply too, and what no rule allows is refused. `,
    takesACL(group) ? "It was imported, and can be replaced or removed under Users." : "The configuration file names it as acl_file.",
  ])),
];

/** @param {GroupSettings} group */
export const takesACL = (group) => group.origin === "api" && !group.file_keys?.includes("acl_file");
