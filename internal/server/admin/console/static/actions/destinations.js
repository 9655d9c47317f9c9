// What an operator can do to a queue, a topic or a durable subscriber as a whole.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import * as messages from "../lib/messages.js";
import { kindName, swapMQTT } from "../lib/names.js";
import { groups } from "../lib/session.js";
import { age } from "../parts/blocks.js";
import { preview } from "../parts/body.js";
import { ask, attempt } from "../parts/dialog.js";
import { checkbox, field, groupField, input } from "../parts/form.js";

/** @import { Backlog } from "../lib/types.js" */

const topicHint = "Levels are parted by dots, or by slashes as in MQTT: fleet.van-7 and fleet/van-7 are one topic.";

/**
 * The address of a topic as it was typed. Slashes mark MQTT's spelling, unless a prefix says otherwise.
 * @param {string} text
 */
export const topicAddress = (text) => (/^((topic|mqtt):\/\/|\/topic\/)/i.test(text) ? text : (text.includes("/") ? "mqtt://" : "topic://") + text);

/**
 * A name for a question, with its group if that could be mistaken.
 * @param {string} group
 * @param {string} name
 */
export const quoted = (group, name) => `“${name}”${groups().length > 1 ? ` in ${group}` : ""}`;

/** @param {"queue" | "topic"} kind */
export function createDestination(kind) {
  ask({
    title: `Create a ${kind}`,
    body: [field("Name", input({ name: "name", required: true }), kind === "topic" ? topicHint : undefined), groupField()],
    verb: "Create",
    refusals: { name: /name/ },
    async act(answer) {
      await api.create(kind, { group: answer("group"), name: kind === "topic" ? topicAddress(answer("name")) : answer("name") });
      return `Created ${answer("name")}.`;
    },
  });
}

/** Makes a durable subscription ahead of its client. */
export function createSubscriber() {
  ask({
    title: "Create a durable subscriber",
    body: [
      h("p", { class: "muted" }, "From now on it keeps a copy of each message on the topic, until its client comes for them."),
      h("div", { class: "pair" },
        field("Client id", input({ name: "client", required: true })),
        field("Subscription name", input({ name: "name", required: true }))),
      field("Topic", input({ name: "topic", required: true }), `${topicHint} The wildcards are * and > with dots, + and # with slashes.`),
      field("Selector", input({ name: "selector", placeholder: "Optional" })),
      groupField(),
    ],
    verb: "Create",
    refusals: { client: /^(client_id: )/, name: /^(name: )/, topic: /^(topic: )/, selector: /selector/ },
    async act(answer) {
      const subscription = { client_id: answer("client"), name: answer("name"), topic: topicAddress(answer("topic")), selector: answer("selector") };
      return `Created ${(await api.subscribe(answer("group"), subscription)).name}.`;
    },
  });
}

/** @param {Backlog} backlog */
export function toggleDeliveries(backlog) {
  const done = backlog.paused ? `Resumed ${backlog.name}.` : `Paused ${backlog.name}. It accepts messages, but delivers none.`;
  attempt(() => api.setPaused(backlog, !backlog.paused).then(() => done));
}

/**
 * @param {Backlog} backlog
 * @param {string} [leadsTo]
 */
export function deleteBacklog(backlog, leadsTo) {
  const { group, address } = backlog;
  const isQueue = backlog.kind === "queue";
  const after = isQueue ? "The queue comes back empty if a client uses it." : "Nothing more is kept for this subscriber until its client subscribes again.";
  ask({
    title: `Delete the ${kindName(backlog.kind)} ${quoted(group, backlog.name)}?`,
    body: [h("p", {}, after), checkbox("later", "Delete it even if more messages come meanwhile")],
    verb: "Delete",
    destructive: true,
    leadsTo,
    planRestsOn: ["later"],
    async plan(answer, unwanted) {
      const { count: pending, through } = await messages.countAll("messages", { group, address }, unwanted);
      const scheduled = isQueue ? (await messages.countAll("scheduled", { group, address, through }, unwanted)).count : 0;
      const lost = [pending > 0 && counted(pending, "pending message"), scheduled > 0 && counted(scheduled, "scheduled message")].filter(Boolean);
      const [total, later] = [pending + scheduled, answer("later") !== ""];
      return {
        summary: total > 0 ? `Its ${lost.join(" and ")} will be removed for good.` : "It holds no messages now.",
        verb: later ? `Delete with ${count(total)} or more messages` : total > 0 ? `Delete with ${counted(total, "message")}` : "Delete",
        act: () => messages.deleteBacklog(backlog, later ? "" : through).then(() => `Deleted ${backlog.name}.`),
      };
    },
  });
}

/** @param {api.Named} topic */
export function deleteTopic(topic) {
  ask({
    title: `Delete the topic ${quoted(topic.group, topic.name)}?`,
    body: h("p", {}, "Its counts start again. Its subscribers stay, and keep their messages."),
    verb: "Delete",
    destructive: true,
    async plan() {
      const retained = await messages.retainedAt(topic);
      return {
        summary: retained ? `Its retained message, sent ${age(retained.timestamp)} ago, will be removed for good.` : "It has no retained message.",
        verb: retained ? "Delete with 1 message" : "Delete",
        act: () => messages.deleteTopic(topic, retained?.id ?? "none").then(() => `Deleted ${topic.name}.`),
      };
    },
  });
}

/**
 * @param {api.Named} topic
 * @param {string} [leadsTo]
 */
export function clearRetained(topic, leadsTo) {
  ask({
    title: `Clear the retained message of ${quoted(topic.group, swapMQTT(topic.name))}?`,
    body: h("p", {}, "It will be removed for good, and new subscribers get nothing until another is retained."),
    verb: "Clear",
    destructive: true,
    leadsTo,
    async plan() {
      const retained = await messages.retainedAt(topic);
      if (!retained) return { summary: "The topic has no retained message any more." };
      return {
        summary: [`It was sent ${age(retained.timestamp)} ago: `, preview(retained)],
        verb: "Clear 1 message",
        act: () => messages.clearRetained(topic, retained.id).then(() => "Cleared the retained message."),
      };
    },
  });
}
