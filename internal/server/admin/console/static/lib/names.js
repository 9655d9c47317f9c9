// Addresses such as queue://orders, and the words for what they name.

/** @type {Record<string, string>} */
const kinds = {
  "temp-queue": "temporary queue",
  "temp-topic": "temporary topic",
  plain: "topic subscription",
  durable: "durable subscription",
  shared: "shared subscription",
  session: "MQTT session",
  overflow: "slow subscriber's overflow",
  retained: "retained messages",
  scheduled: "scheduled messages",
};

/**
 * A kind from the API, in words.
 * @param {string} kind
 */
export const kindName = (kind) => kinds[kind] ?? kind;

/**
 * A protocol or a transport from the API, as it is written.
 * @param {string} name
 */
export const protocolName = (name) => name.toUpperCase().replace("OPENWIRE", "OpenWire").replace("BRIDGE", "bridge");

/**
 * What comes before "://".
 * @param {string} address
 */
export const schemeOf = (address) => /^([a-z-]+):\/\//.exec(address)?.[1] ?? "queue";

/**
 * What comes after "://".
 * @param {string} address
 */
export const nameOf = (address) => address.replace(/^[a-z-]+:\/\//, "");

/**
 * The page that lists what an address names.
 * @param {string} address
 */
export function listOf(address) {
  const scheme = schemeOf(address);
  if (scheme.endsWith("queue")) return "queues";
  return scheme.endsWith("topic") ? "topics" : "subscribers";
}

/**
 * Turns a topic's MQTT spelling into its JMS spelling, or back.
 * @param {string} name
 */
export const swapMQTT = (name) => name.replace(/[/.+*#>]/g, (character) => "./*+>#".charAt("/.+*#>".indexOf(character)));

/**
 * An address, with MQTT's spelling beside a topic's where that differs.
 * @param {string} address
 */
export function bothSpellings(address) {
  const name = nameOf(address);
  return schemeOf(address) === "topic" && swapMQTT(name) !== name ? `${address} (mqtt://${swapMQTT(name)})` : address;
}
