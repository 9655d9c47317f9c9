// How a client is doing, at a glance.

import { badge } from "./blocks.js";

/** @param {import("../lib/types.js").Client} client */
export function clientBadges(client) {
  return [
    client.online ? badge("online", "good") : badge("offline"),
    client.slow && badge("slow", "warn"),
    client.flapping && badge("flapping", "warn"),
    client.held && badge("held", "warn"),
  ];
}
