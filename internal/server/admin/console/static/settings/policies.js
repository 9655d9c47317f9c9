// A group's policies for its queues, topics and durable subscribers.

import { choice, pattern, size, text, time, toggle } from "../parts/fields.js";
import { entriesCard } from "./cards.js";

/** @import { Answers } from "../parts/dialog.js" */

const usual = "No limit";
const disposals = ["dead-letter", "drop"];

/** @type {(...kinds: string[]) => (answers: Answers) => boolean} */
const covers = (...kinds) => (answers) => kinds.includes(answers("kind"));

/** @type {import("./cards.js").Entries} */
const policies = {
  key: "policies",
  title: "Policies",
  noun: "policy",
  about: "Of the policies that match a queue or a subscriber, only the most specific applies. A limit that drops or dead-letters also takes messages that are already waiting.",
  identity: pattern("Covers", ["queue", "topic", "mqtt", "subscriber"]),
  removal: () => "What it covers comes under the next most specific policy, with that one's limits, or under none.",
  layout: [
    { fields: [
      text("max_count", "Most messages", { usual }),
      size("max_bytes", "Most bytes", { usual, hint: "Such as 100 MiB." }),
      time("max_age", "Greatest age", { usual, hint: "Such as 12h or 7d." }),
      choice("when_full", "At a limit", ["hold", "refuse", "drop-oldest", "drop-newest", "dead-letter"], { usual: "hold" }),
      time("hold_timeout", "Refuse a held send after", { usual: "The group's" }),
      time("delete_after_idle", "Delete an idle queue after", { usual: "Never", when: covers("queue") }),
      time("abandon_after", "Delete an absent subscriber after", { usual: "Never", when: covers("topic", "mqtt", "subscriber") }),
    ] },
    { fold: "Delivery", fields: [
      text("prefetch", "Prefetch", { usual: "The client's" }),
      choice("stick_by", "Keep with one consumer by", ["topic", "sender"]),
      text("keep_last", "Latest messages to keep", { usual: "None", hint: "For retroactive subscribers.", when: covers("topic", "mqtt") }),
      toggle("prioritize", "Deliver higher priorities first"),
      toggle("exclusive", "Deliver to one consumer at a time"),
      toggle("retroactive", "Make subscribers retroactive", { when: covers("topic", "mqtt") }),
    ] },
    { fold: "Retries", fields: [
      toggle("retry_on_nack", "Retry after a NACK"),
      toggle("retry_on_reject", "Retry after any rejection"),
      text("max_deliveries", "Most deliveries", { usual }),
      text("max_retries", "Most retries", { usual }),
      time("retry_delay", "Wait before a retry", { usual: "1s" }),
      text("retry_multiplier", "Multiply each wait by", { usual: "2" }),
      time("retry_max_delay", "Longest wait", { usual: "1m" }),
      time("retry_first_delay", "Wait before the first retry alone"),
    ] },
    { fold: "Dead letters", fields: [
      text("dead_letter_queue", "Dead-letter queue", { usual: "ActiveMQ.DLQ", hint: "{name} stands for the message's destination." }),
      time("dead_letter_ttl", "Dead letters expire after", { usual: "Never" }),
      choice("on_expired", "An expired message", disposals, { usual: "dead-letter", hint: "For MQTT's subscribers the default is drop." }),
      choice("on_rejected", "A rejected message", disposals, { usual: "dead-letter" }),
      toggle("dead_letter_non_persistent", "Dead-letter non-persistent messages too"),
    ] },
  ],
};

/** @type {import("../pages/group.js").Section} */
export const policiesSection = async (group) => () => entriesCard(group, policies);
