// A group's routes and virtual topics, and what exists before any client asks for it.

import { choice, lines, pattern, text, toggle } from "../parts/fields.js";
import { entriesCard, panelCard } from "./cards.js";

/** @import { Entries, Panel } from "./cards.js" */

const selector = text("selector", "Selector", { usual: "Every message", hint: "Such as region = 'north'." });

/** @type {Entries} */
const routes = {
  key: "routes",
  title: "Routes",
  noun: "route",
  about: "A route forwards what is sent to some queues or topics.",
  identity: pattern("From", ["queue", "topic", "mqtt"]),
  removal: () => "Messages are no longer forwarded by it. Those that it has forwarded stay where they are.",
  layout: [{ fields: [
    lines("to", "To", { usual: "queue://ingest", hint: "One queue://, topic:// or mqtt:// name a line. {name} stands for the name that the message was sent to." }),
    selector,
    toggle("forward_only", "Leave no copy at the source", { hint: "With no target, this discards the messages." }),
  ] }],
};

/** @type {Entries} */
const virtualTopics = {
  key: "virtual_topics",
  title: "Virtual topics",
  noun: "virtual topic",
  about: "A virtual topic feeds the queues that are named after it. Those listed here replace the usual VirtualTopic.>.",
  identity: text("topic", "Topics", { required: true, usual: "VirtualTopic.>" }),
  removal: () => "Its topics no longer feed their queues.",
  layout: [{ fields: [
    text("prefix", "Before a topic's name", { usual: "Consumer.*." }),
    text("postfix", "After a topic's name"),
    toggle("selector_aware", "Collect only what a consumer's selector matches"),
    toggle("remember_selectors", "Remember selectors while no consumer is connected"),
    toggle("queue_rights_only", "Need no right to read the topic"),
  ] }],
};

const clientID = text("client_id", "Client id", { required: true });

/** @type {Entries} */
const subscribers = {
  key: "subscribers",
  title: "Declared subscribers",
  noun: "subscriber",
  about: "A declared subscriber collects messages before its client first connects.",
  identity: clientID,
  removal: () => "It is no longer declared. The subscriber and its messages stay until they are deleted under Subscribers.",
  layout: [{ fields: [
    text("name", "Subscription name", { hint: "Leave it empty for an MQTT session." }),
    pattern("Reads", ["topic", "mqtt"]),
    { ...selector, when: (answers) => answers("name") !== "" },
    choice("qos", "QoS", ["0", "1", "2"], { usual: "1", when: (answers) => answers("name") === "" }),
  ] }],
};

/** @type {Panel} */
const destinations = {
  title: "Destinations",
  about: "Declared queues and topics exist before any client asks for them.",
  layout: [{ fields: [
    lines("destinations", "Declared", { usual: "queue://orders", hint: "One queue://, topic:// or mqtt:// name a line." }),
    toggle("use_virtual_topics", "Use virtual topics", { usuallyOn: true }),
  ] }],
};

/** @type {import("../pages/group.js").Section} */
export const routesSection = async (group) => () => [
  [routes, virtualTopics, subscribers].map((list) => entriesCard(group, list)),
  panelCard(group, destinations),
];
