// Sending a message by hand.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { nameOf, schemeOf, swapMQTT } from "../lib/names.js";
import { bodyEditor } from "../parts/bodyeditor.js";
import { ask, FieldError } from "../parts/dialog.js";
import { checkbox, field, groupField, input, select } from "../parts/form.js";
import { quoted, topicAddress } from "./destinations.js";

/** @import { Answers } from "../parts/dialog.js" */

/** @type {Record<string, (name: string) => string>} The address for each kind of name. The broker takes a bare one for a queue. */
const kinds = { Queue: (name) => name, Topic: topicAddress, "MQTT topic": (name) => (name.startsWith("mqtt://") ? name : `mqtt://${name}`) };

const delayProperty = "AMQ_SCHEDULED_DELAY";

/**
 * Asks for a message, and sends it.
 * @param {api.Place} [place] Without it the dialog asks where to.
 * @param {{kind?: string, retain?: boolean}} [start] What the form begins with.
 */
export function sendMessage(place, { kind = "Queue", retain = false } = {}) {
  const editor = bodyEditor();
  /** @param {Answers} answer */
  const addressOf = (answer) => place?.address ?? kinds[answer("kind")]?.(answer("name")) ?? "";
  ask({
    title: place ? `Send a message to ${quoted(place.group, nameOf(place.address))}` : "Send a message",
    body: (answer) => [
      !place && [
        h("div", { class: "pair" },
          field("To", input({ name: "name", required: true })),
          field("Which is a", select({ name: "kind", value: kind }, Object.keys(kinds)))),
        answer("name") && h("p", { class: "muted name" }, whoHears(addressOf(answer))),
        groupField(),
      ],
      editor.fields(answer),
      h("div", { class: "row ticks" },
        checkbox("persistent", "Persistent", true),
        (!place || schemeOf(place.address) === "topic") && checkbox("retain", "Retain (topics only)", retain)),
      h("details", {}, h("summary", {}, "Headers and properties"), headerFields()),
    ],
    verb: "Send",
    refusals: { name: /^the name /, reply_to: /^(reply_to: )/, properties: /^the property |AMQ_SCHEDULED/ },
    async act(answer, form) {
      const message = { to: addressOf(answer), ...await editor.read(answer, form), ...headers(answer) };
      if (message.retain && message.body === "") {
        throw new FieldError("body", "an empty message is never retained: it would clear the topic's. Give it a body, or use Clear on the page Retained");
      }
      const { id } = await api.send(place?.group ?? answer("group"), message);
      return `${delayProperty in message.properties ? "Scheduled" : "Sent"} ${id}.`;
    },
  });
}

/**
 * Says where a message would go, in the spelling of each kind of client.
 * @param {string} address
 */
function whoHears(address) {
  const [scheme, name] = [schemeOf(address), nameOf(address)];
  if (scheme === "topic" || scheme === "mqtt") {
    const dotted = scheme === "mqtt" ? swapMQTT(name) : name;
    return `MQTT devices know this topic as ${swapMQTT(dotted)}, and other clients as ${dotted}.`;
  }
  return scheme === "queue" && name.includes("/") && !name.startsWith("/") && "This is a queue, which no MQTT device hears. For devices, choose a topic.";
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
      field("Delay, in seconds", input({ name: "delay", type: "number", min: 0, step: "any", placeholder: "None" })),
      field("Message group", input({ name: "group_id" }))),
    field("Properties", h("textarea", { name: "properties", rows: 3, spellcheck: "false", placeholder: "region=north\nweight=12" }),
      'One name=value a line. Numbers, true and false keep their type unless they are "quoted".'),
  ];
}

/** @param {Answers} answer */
function headers(answer) {
  return {
    persistent: answer("persistent") !== "",
    retain: answer("retain") !== "",
    priority: Number(answer("priority") || 4),
    ttl_ms: Math.ceil(1000 * Number(answer("ttl"))),
    correlation_id: answer("correlation_id"),
    reply_to: answer("reply_to"),
    type: answer("type"),
    content_type: answer("content_type"),
    group_id: answer("group_id"),
    properties: properties(answer),
  };
}

/** @param {Answers} answer */
function properties(answer) {
  const all = answer("properties").split(/\r?\n/).filter((line) => line.trim()).map(property);
  if (Number(answer("delay")) > 0) all.push([delayProperty, Math.ceil(1000 * Number(answer("delay")))]);
  const repeated = all.find(([name], i) => all.findIndex(([other]) => other === name) < i);
  if (repeated) throw new FieldError("properties", `the property “${repeated[0]}” is given twice, and can have only one value`);
  return Object.fromEntries(all);
}

/**
 * @param {string} line
 * @returns {[string, string | number | boolean]}
 */
function property(line) {
  const [, name, text = ""] = /^\s*([^=]*?)\s*=\s*(.*?)\s*$/.exec(line) ?? [];
  if (!name) throw new FieldError("properties", `the property “${line}” should be written name=value`);
  if (text === "true" || text === "false") return [name, text === "true"];
  // Only what reads back the same is a number, so 007 and ids of twenty digits stay as they were typed.
  if (Number.isFinite(Number(text)) && String(Number(text)) === text) return [name, Number(text)];
  return [name, text.replace(/^"(.*)"$/, "$1")];
}
