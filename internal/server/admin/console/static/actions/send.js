// Sending a message by hand.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { nameOf, schemeOf } from "../lib/names.js";
import { ask } from "../parts/dialog.js";
import { checkbox, field, groupField, input, select } from "../parts/form.js";
import { quoted } from "./destinations.js";

/** @import { Answers } from "../parts/dialog.js" */

/** @type {Record<string, string>} What each kind of name gets in front. The broker reads the result, and takes a bare name for a queue. */
const kinds = { Queue: "", Topic: "topic://", "MQTT topic": "mqtt://" };

/**
 * @param {string} name It may have been typed with its prefix.
 * @param {string} prefix
 */
const addressOf = (name, prefix = "") => (name.startsWith(prefix) ? name : prefix + name);

/**
 * Asks for a message, and sends it.
 * @param {api.Place} [place] Without it the dialog asks where to.
 * @param {boolean} [retain]
 */
export function sendMessage(place, retain) {
  ask({
    title: place ? `Send a message to ${quoted(place.group, nameOf(place.address))}` : "Send a message",
    body: [
      !place && [
        h("div", { class: "pair" },
          field("To", input({ name: "name", required: true })),
          field("Which is a", select({ name: "kind", value: retain ? "MQTT topic" : "Queue" }, Object.keys(kinds)))),
        groupField(),
      ],
      field("Body", h("textarea", { name: "body", rows: 6, spellcheck: "false" })),
      h("div", { class: "row ticks" },
        checkbox("persistent", "Persistent", true),
        (!place || schemeOf(place.address) === "topic") && checkbox("retain", "Retain (topics only)", retain)),
      h("details", {}, h("summary", {}, "Headers and properties"), headerFields()),
    ],
    verb: "Send",
    async act(answer) {
      const to = place?.address ?? addressOf(answer("name"), kinds[answer("kind")]);
      const { id } = await api.send(place?.group ?? answer("group"), compose(to, answer));
      return `Sent ${id}.`;
    },
  });
}

function headerFields() {
  return [
    h("div", { class: "pair" },
      field("Correlation id", input({ name: "correlation_id" })),
      field("Reply to", input({ name: "reply_to", placeholder: "queue://replies" })),
      field("Type", input({ name: "type" })),
      field("Content type", input({ name: "content_type" })),
      field("Priority", input({ name: "priority", type: "number", min: 0, max: 9, placeholder: "4" })),
      field("Time to live, in seconds", input({ name: "ttl", type: "number", min: 0, step: "any", placeholder: "For ever" })),
      field("Message group", input({ name: "group_id" }))),
    field("Properties", h("textarea", { name: "properties", rows: 3, spellcheck: "false", placeholder: "region=north\nAMQ_SCHEDULED_DELAY=60000" }),
      'One name=value a line. Numbers, true and false keep their type unless they are "quoted".'),
  ];
}

/**
 * @param {string} to
 * @param {Answers} answer
 */
function compose(to, answer) {
  return {
    to,
    body: answer("body"),
    persistent: answer("persistent") !== "",
    retain: answer("retain") !== "",
    priority: Number(answer("priority") || 4),
    ttl_ms: Math.ceil(1000 * Number(answer("ttl"))),
    correlation_id: answer("correlation_id"),
    reply_to: answer("reply_to"),
    type: answer("type"),
    content_type: answer("content_type"),
    group_id: answer("group_id"),
    properties: Object.fromEntries(answer("properties").split(/\r?\n/).filter((line) => line.trim()).map(property)),
  };
}

/**
 * @param {string} line
 * @returns {[string, string | number | boolean]}
 */
function property(line) {
  const [, name, text = ""] = /^\s*([^=]*?)\s*=\s*(.*?)\s*$/.exec(line) ?? [];
  if (!name) throw new Error(`the property “${line}” should be written name=value`);
  if (text === "true" || text === "false") return [name, text === "true"];
  // Only what reads back the same is a number, so 007 and ids of twenty digits stay as they were typed.
  if (Number.isFinite(Number(text)) && String(Number(text)) === text) return [name, Number(text)];
  return [name, text.replace(/^"(.*)"$/, "$1")];
}
