// How a client is doing, at a glance.

import { badge } from "./blocks.js";

/** @param {import("../lib/types.js").Client} client */
export function clientBadges(client) {
  return [
    client.online ? badge("online", "good") : badge("offline"),
    isRefused(client) && badge("refused", "bad"),
    client.paused && badge("paused", "warn"),
    client.slow && badge("slow", "warn"),
    client.flapping && badge("flapping", "warn"),
    client.held && badge("held", "warn"),
  ];
}

/**
 * Whether the last that is known of a client is a refused login.
 * @param {import("../lib/types.js").Client} client
 */
export const isRefused = ({ online, last_seen, last_refusal: last }) => !online && last?.request === "login" && last.at >= last_seen;
