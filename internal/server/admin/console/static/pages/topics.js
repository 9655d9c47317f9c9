// The list of topics.

import { createDestination, deleteTopic } from "../actions/destinations.js";
import { sendMessage } from "../actions/send.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { action, badge, detail, empty, heading } from "../parts/blocks.js";
import { actionUnless } from "../parts/buttons.js";
import { messageLink, traceLink } from "../parts/links.js";
import { fourFigures, groupColumn, listing, loadList } from "../parts/listing.js";

/** @import { Topic } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export const topicsPage = () => async () => {
  const list = await loadList(api.topics, "name");
  return () => [
    heading({
      title: "Topics",
      about: "Dequeued counts each copy that was sent to a subscriber or stored for it. Pending is what waits for those that take this topic alone.",
      actions: [
        action("Send a message", () => sendMessage(undefined, { kind: "Topic" })),
        action("Create a topic", () => createDestination("topic"), "solid accent"),
      ],
    }),
    listing({
      noun: "topics",
      list,
      columns: [
        { title: "Name", kind: "main", sort: "name", cell: topicName },
        groupColumn(),
        ...fourFigures,
        { title: "Actions", kind: "actions", cell: topicActions },
      ],
      none: empty("topics", "No topics yet", "A topic appears as soon as a client publishes to it, or subscribes to it by name."),
    }),
  ];
};

/** @param {Topic} topic */
const placeOf = ({ group, name }) => ({ group, address: `topic://${name}` });

/** @param {Topic} topic */
function topicName(topic) {
  return [
    h("span", { class: "name" }, topic.name),
    topic.retained && messageLink(placeOf(topic), undefined, badge("retained", "accent")),
    detail(topic.mqtt_name !== topic.name && `MQTT: ${topic.mqtt_name}`),
  ];
}

/** @param {Topic} topic */
function topicActions(topic) {
  return [
    traceLink(topic.group, { destination: placeOf(topic).address }, "quiet"),
    action("Send", () => sendMessage(placeOf(topic)), "quiet"),
    actionUnless(!topic.deletable && "only its subscribers or the group's settings keep it listed", "Delete", () => deleteTopic(topic), "quiet bad"),
  ];
}
