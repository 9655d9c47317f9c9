// Changing a cluster: its nodes, where a group runs, and going on without a lost majority.

import { call, Failure } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { ask } from "../parts/dialog.js";
import { confirmationField, field, input, select } from "../parts/form.js";

/**
 * @import { Cluster, ClusterNode } from "../lib/types.js"
 * @typedef {{shard: number, from: string, groups: string[]}} RevivedShard
 */

const recoveryPatienceMillis = 20_000;
const recoveryPauseMillis = 500;

/** @param {{name: string, address: string}[]} nodes */
const peersOf = (nodes) => h("code", { class: "name" }, nodes.map(({ name, address }) => `${name}=${address}`).join(","));

/** @param {Cluster} cluster */
export function addNode({ nodes }) {
  const memberNamed = (/** @type {string} */ name) => nodes.find((node) => node.name === name);
  ask({
    title: "Add a node",
    body(answer) {
      const added = { name: answer("name") || "NAME", address: answer("address") || "HOST:PORT" };
      return [
        h("div", { class: "pair" },
          field("Name", input({ name: "name", required: true })),
          field("Address of its cluster port", input({ name: "address", required: true, placeholder: "HOST:PORT" }))),
        memberNamed(added.name)
          ? h("p", { class: "callout warn name" }, `${added.name} is a member already, at ${memberNamed(added.name)?.address}. This changes its address.`)
          : h("p", {}, "Start it, before or after, on an empty folder and with the cluster's secret. It then gets its share of the data."),
        h("p", {}, "Before each node's next start, set its peers to ", peersOf([...nodes.filter(({ name }) => name !== added.name), added])),
      ];
    },
    verb: "Add",
    refusals: { name: /is not a node's name/, address: /address/ },
    async act(answer) {
      const name = answer("name");
      await call("POST", "cluster/nodes", {}, { name, address: answer("address") });
      return memberNamed(name) ? `Changed the address of ${name}.` : `Added ${name}. It gets its share once it runs.`;
    },
  });
}

/** @type {(cluster: Cluster, node: ClusterNode) => void} */
export function removeNode({ nodes }, { name, holds }) {
  const rest = nodes.filter((node) => node.name !== name);
  ask({
    title: `Remove ${name} from the cluster?`,
    body: [
      h("p", {}, `It holds ${counted(holds, "shard")}. Once the others hold those, it ends by itself, and its clients connect again elsewhere. It can come back only with an empty folder.`),
      rest.length < 3 && h("p", { class: "callout warn" }, "With fewer than three nodes, the cluster stops when any of them does."),
      h("p", {}, "Before each other node's next start, set its peers to ", peersOf(rest)),
      confirmationField(name),
    ],
    verb: "Remove",
    destructive: true,
    act: () => call("DELETE", `cluster/nodes/${encodeURIComponent(name)}`, {}).then(() => `${name} is leaving.`),
  });
}

/** @param {Cluster} cluster */
export function moveGroup({ nodes, shards }) {
  const groups = shards.flatMap((shard) => shard.groups).sort();
  ask({
    title: "Move a group",
    body: [
      h("p", {}, "The group runs while it is copied, and then its clients connect again."),
      field("Group", select({ name: "group" }, groups)),
      h("div", { class: "pair" },
        field("To the shard", select({ name: "shard" }, shards.filter(({ shard }) => shard > 0).map(({ shard }) => String(shard)), "The least shared")),
        field("Led by", select({ name: "node" }, nodes.filter(({ state }) => state === "up").map(({ name }) => name), "Any node"), "That node then leads the shard whenever it can.")),
    ],
    verb: "Move",
    async act(answer) {
      await call("POST", "cluster/moves", {}, { group: answer("group"), shard: Number(answer("shard")), node: answer("node") });
      return `${answer("group")} is being moved.`;
    },
  });
}

/**
 * Outlasts the seconds for which a shard may still elect a leader by itself.
 * @param {string[]} lost
 * @param {boolean} force
 * @returns {Promise<{shards: RevivedShard[]}>}
 */
async function recovery(lost, force) {
  for (const began = performance.now(); ; await new Promise((resolve) => setTimeout(resolve, recoveryPauseMillis))) {
    try {
      return await call("POST", "cluster/recovery", {}, { lost, force });
    } catch (error) {
      const tooSoon = error instanceof Failure && error.status === 503;
      if (!tooSoon || performance.now() - began > recoveryPatienceMillis || !document.querySelector("dialog[open]")) throw error;
    }
  }
}

/** @param {RevivedShard[]} shards */
function costOf(shards) {
  const named = (/** @type {RevivedShard[]} */ some) => some.flatMap((shard) => shard.groups).join(", ");
  const [behind, emptied] = [shards.filter(({ shard, from }) => shard > 0 && from), shards.filter(({ shard, from }) => shard > 0 && !from)];
  return [
    shards.some(({ shard }) => shard === 0) && "The latest changes to groups and users may be missing. ",
    behind.length > 0 && `${counted(behind.length, "shard")} may lack the latest writes${named(behind) && `, with the groups ${named(behind)}`}: ` +
      "messages that only the lost nodes had confirmed are gone, and those acknowledged there come again. ",
    emptied.length > 0 && h("strong", {}, `No copy is left of ${counted(emptied.length, "shard")}, whose groups lose every message${named(emptied) && `: ${named(emptied)}`}.`),
  ];
}

/**
 * The broker recovers only while all the other nodes are up, so the lost ones are those that are down.
 * @param {Cluster} cluster
 */
export function recoverCluster({ nodes }) {
  const lost = nodes.filter(({ state }) => state === "down").map(({ name }) => name);
  const names = lost.join(", ");
  ask({
    title: `Go on without ${names} for good?`,
    body: [
      h("p", { class: "callout bad" }, "Make sure that they are lost, and not merely cut off, or two clusters deliver the same messages. Start any that can still be started, and keep the rest off for good."),
      confirmationField(`lose ${lost.join(" ")}`),
    ],
    verb: "Recover, and accept the loss",
    destructive: true,
    async plan() {
      const { shards } = await recovery(lost, false);
      if (shards.length === 0) return { summary: "These have been removed already, so there is nothing to recover from." };
      return { summary: costOf(shards), act: () => recovery(lost, true).then(() => `The cluster goes on without ${names}. Add nodes with empty folders in their place.`) };
    },
  });
}
