// A group's bridges, each with how it is doing.

import * as api from "../lib/api.js";
import { withheld } from "../lib/directory.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { listOf, objectOf } from "../lib/patch.js";
import { ago, badge, card, detail } from "../parts/blocks.js";
import { FieldError } from "../parts/dialog.js";
import { choice, secret, text, time } from "../parts/fields.js";
import { placeLink } from "../parts/links.js";
import { rows } from "../parts/lists.js";
import { table } from "../parts/table.js";
import { entriesCard } from "./cards.js";
import { headersField, tlsPart } from "./connections.js";

/**
 * @import { Bridge } from "../lib/types.js"
 * @import { Answers } from "../parts/dialog.js"
 * @import { Field } from "../parts/fields.js"
 */

const mostListed = 1000;

/** @type {(...schemes: string[]) => (answers: Answers) => boolean} */
const leadsTo = (...schemes) => (answers) => schemes.some((scheme) => answers("url").toLowerCase().startsWith(`${scheme}:`));

const [toMQTT, toOpenWire, toHTTP, toGroup] = [leadsTo("mqtt", "mqtts", "ws", "wss"), leadsTo("tcp", "ssl"), leadsTo("http", "https"), leadsTo("group")];

const prefixes = [text("local_prefix", "Prefix here"), text("remote_prefix", "Prefix there")];

/** @type {(key: string, label: string, hint: string, when?: Field["when"]) => Field} */
const flowsField = (key, label, hint, when) => rows(key, label, {
  noun: "pattern",
  fields: [
    text("pattern", "Pattern", { required: true, usual: "mqtt://up/#" }),
    choice("qos", "QoS", ["0", "1"], { usual: "1", when: toMQTT }),
    ...prefixes,
  ],
  text: ({ pattern, local_prefix: here, remote_prefix: there, qos }) =>
    [pattern, here && `here under ${here}`, there && `there under ${there}`, qos !== undefined && `QoS ${qos}`].filter(Boolean).join(", "),
  read: (flows) => listOf(flows).map((flow) => (typeof flow === "string" ? { pattern: flow } : objectOf(flow))),
}, { hint, when });

const signingSecrets = rows("secret", "Signing secrets", {
  noun: "secret",
  fields: [secret("value", "Secret", { required: true })],
  text: () => "set",
  read: (secrets) => listOf(secrets).map((value, position) => ({ value, position })),
  write: (secrets) => secrets.map(({ value }) => value),
  check(secrets) {
    // The broker keeps a secret by its position, so it would keep the one that was removed.
    const moved = secrets.findIndex(({ value, position }, i) => value === withheld && position !== i);
    if (moved >= 0) throw new FieldError(`secret.${moved + 1}.value`, "type this secret again, since one before it is removed");
  },
}, { when: toHTTP, hint: "Each signs every POST, as in Standard Webhooks." });

/** @type {import("../parts/editor.js").Layout} */
const layout = [
  { fields: [
    text("url", "URL", { required: true, usual: "mqtt://HOST:1883", hint: "Or mqtts, ws, wss, tcp, ssl, http, https, or group://NAME." }),
    flowsField("out", "Out", "The queues and topics that it carries from this group to the other side."),
    flowsField("in", "In", "Those that it brings from there.", (answers) => !toHTTP(answers)),
    text("user", "User", { when: (answers) => !toGroup(answers) }),
    secret("password", "Password", { when: (answers) => !toGroup(answers) }),
    signingSecrets,
    headersField("headers", toHTTP),
  ] },
  { fold: "Prefixes for patterns that have none", fields: prefixes },
  tlsPart("tls"),
  { fold: "Connection", fields: [
    text("client_id", "Client id", { when: (answers) => toMQTT(answers) || toOpenWire(answers) }),
    choice("mqtt_version", "MQTT version", ["5", "3.1.1", "3.1"], { usual: "the newest", when: toMQTT }),
    text("max_in_flight", "Most messages in flight", { usual: "256; for HTTP, 1" }),
    time("timeout", "Timeout", { usual: "30s" }),
    time("retry_delay", "First wait between connections", { usual: "250ms" }),
    time("retry_max_delay", "Longest wait", { usual: "30s" }),
  ] },
];

/** @param {Bridge} bridge */
export const bridgeState = ({ state }) => badge(state, state === "up" ? "good" : state === "down" ? "bad" : "plain");

/** @param {Bridge} bridge */
export const lastError = (bridge) => bridge.last_error && detail(["Last error, ", ago(bridge.last_error_at), `: ${bridge.last_error}`]);

/** @param {Bridge | undefined} bridge */
const status = (bridge) => bridge && [
  bridgeState(bridge),
  bridge.pending > 0 && detail(placeLink({ group: bridge.group, address: bridge.backlog }, `${counted(bridge.pending, "message")} waiting`)),
  lastError(bridge),
];

/** @type {import("../pages/group.js").Section} */
export async function bridgesSection(group, figures) {
  const running = figures && !figures.outage ? (await api.bridges({ group: group.name, sort: "name", limit: mostListed })).items : [];
  const named = (/** @type {unknown} */ name) => running.find((bridge) => bridge.name === name);
  const ofOthers = running.filter((bridge) => bridge.name.includes("/"));
  return () => [
    entriesCard(group, {
      key: "bridges",
      title: "Bridges",
      noun: "bridge",
      about: "A bridge carries messages to another broker, another group or an HTTP endpoint. A change dead-letters what is waiting and no pattern covers any more.",
      identity: text("name", "Name", { required: true }),
      keepsName: true,
      layout,
      status: ({ name }) => status(named(name)),
      removal({ name }) {
        const pending = named(name)?.pending;
        return `It stops collecting. Its backlog${pending === undefined ? "" : ` of ${counted(pending, "message")}`} stays until you delete that, or bring the bridge back.`;
      },
    }),
    ofOthers.length > 0 && card("Read by other groups' bridges", false, table({
      label: "bridges of other groups",
      rows: ofOthers,
      key: (bridge) => bridge.name,
      columns: [{ title: "Group and bridge", kind: "main", cell: (bridge) => [h("span", { class: "name" }, bridge.name), status(bridge)] }],
    })),
  ];
}
