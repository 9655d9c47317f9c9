// What an operator can do to a queue, a topic or a durable subscriber as a whole.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { kindName, swapMQTT } from "../lib/names.js";
import { groups } from "../lib/session.js";
import { ask, attempt } from "../parts/dialog.js";
import { field, groupField, input } from "../parts/form.js";

/** @import { Backlog } from "../lib/types.js" */

const topicHint = "Levels are parted by dots: MQTT's fleet/van-7 is fleet.van-7.";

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
    act: (answer) => api.create(kind, { group: answer("group"), name: answer("name") }).then(() => `Created ${answer("name")}.`),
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
      field("Topic", input({ name: "topic", required: true }), `${topicHint} The wildcards are * and >.`),
      field("Selector", input({ name: "selector", placeholder: "Optional" })),
      groupField(),
    ],
    verb: "Create",
    async act(answer) {
      const subscription = { client_id: answer("client"), name: answer("name"), topic: answer("topic"), selector: answer("selector") };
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
  const lost = backlog.pending > 0 ? `Its ${counted(backlog.pending, "pending message")} will be removed for good.` : "It holds no messages now.";
  const after = backlog.kind.endsWith("queue")
    ? "The queue comes back empty if a client uses it."
    : "Nothing more is kept for this subscriber until its client subscribes again.";
  ask({
    title: `Delete the ${kindName(backlog.kind)} ${quoted(backlog.group, backlog.name)}?`,
    body: h("p", {}, `${lost} ${after}`),
    verb: "Delete",
    destructive: true,
    leadsTo,
    act: () => api.deleteBacklog(backlog).then(() => `Deleted ${backlog.name}.`),
  });
}

/** @param {api.Named} topic */
export function deleteTopic(topic) {
  ask({
    title: `Delete the topic ${quoted(topic.group, topic.name)}?`,
    body: h("p", {}, "Its counts and its retained message will be removed for good. Its subscribers keep their messages."),
    verb: "Delete",
    destructive: true,
    act: () => api.deleteTopic(topic).then(() => `Deleted ${topic.name}.`),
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
    act: () => api.clearRetained(topic).then(() => "Cleared the retained message."),
  });
}
