// The cluster, as the node that answers sees it.

import { addNode, moveGroup, recoverCluster, removeNode } from "../actions/members.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted, sentence } from "../lib/format.js";
import { runsBroker } from "../lib/rights.js";
import { operator } from "../lib/session.js";
import { action, badge, card, detail, dotted, figure, heading, tiles } from "../parts/blocks.js";
import { ask, attempt } from "../parts/dialog.js";
import { link } from "../parts/links.js";
import { table } from "../parts/table.js";

/**
 * @import { Cluster, ClusterNode, Replica, Shard } from "../lib/types.js"
 * @import { Tone } from "../parts/blocks.js"
 */

const fewGroups = 8;

/** The roles of a replica that does not count yet. */
const behind = ["loading", "copying", "learner", "waiting"];

/** @type {import("../lib/live.js").Page} */
export const clusterPage = () => async () => {
  const cluster = await api.cluster({});
  if (!cluster.node) throw new Error("this broker is a single node");
  const { node, unready, changes, shards } = cluster;
  return () => [
    heading({
      title: "Cluster",
      about: `As ${node} sees it. A lag is a number of log entries, and a few are normal under load.`,
      actions: runsBroker() && [
        canChange(cluster) && [action("Move a group", () => moveGroup(cluster)), action("Add a node", () => addNode(cluster))],
        lacksMajority(cluster) && action("Recover", () => recoverCluster(cluster), "bad"),
      ],
    }),
    unready && h("p", { class: "callout warn name", role: "status" }, `${node} is not ready: ${unready}.`),
    headline(cluster),
    changes.length > 0 && card("Under way", false, h("ul", { class: "padded" }, changes.map((change) => h("li", { class: "name" }, sentence(change))))),
    card("Nodes", false, nodeTable(cluster)),
    catchUpCard(shards),
    shards.length > 0 && card("Shards", false, shardTable(shards)),
  ];
};

/**
 * A change is stored in shard 0, so that needs a leader.
 * @param {Cluster} cluster
 */
const canChange = ({ shards }) => shards.some(({ shard, leader }) => shard === 0 && leader);

/**
 * Whether some shard has no leader, and so many of its nodes are down that it may elect none.
 * @param {Cluster} cluster
 */
const lacksMajority = ({ shards }) => shards.some(({ leader, replicas }) => {
  const voters = replicas.filter(({ role }) => role !== "reader");
  return !leader && voters.some(({ role }) => role === "down") && 2 * voters.filter(({ role }) => role !== "down" && !behind.includes(role)).length <= voters.length;
});

/** @param {Cluster} cluster */
function headline({ nodes, shards, replicas }) {
  const up = nodes.filter((node) => node.state !== "down").length;
  const led = shards.filter((shard) => shard.leader).length;
  const whole = shards.filter((shard) => shard.replicas.every(({ role }) => role !== "down" && !behind.includes(role))).length;
  return tiles([
    ["Nodes up", count(up), `of ${count(nodes.length)}`],
    ["Shards with a leader", count(led), `of ${count(shards.length)}`],
    ["Shards with every copy", count(whole), replicas > 0 && `each is on ${counted(Math.min(replicas, nodes.length), "node")}`],
  ]);
}

/** @param {Cluster} cluster */
function nodeTable(cluster) {
  const { node: here, nodes } = cluster;
  const seesAll = !operator.group;
  return table({
    label: "nodes",
    rows: nodes,
    key: (node) => node.name,
    columns: [
      { title: "Node", kind: "main", cell: (node) => [node.name, badge(node.state, toneOf(node.state)), detail(node.name === here && "this node", node.address, node.problem)] },
      nodes.some((node) => node.zone) && { title: "Zone", kind: "text", cell: (node) => node.zone },
      seesAll && { title: "Version", kind: "text", cell: (node) => node.version },
      seesAll && { title: "Holds", kind: "number", cell: (node) => figure(node.holds) },
      { title: "Leads", kind: "number", cell: (node) => figure(node.leads) },
      { title: "Lag", kind: "number", cell: (node) => figure(node.lag) },
      runsBroker() && { title: "Actions", kind: "actions", cell: (node) => [!lacksMajority(cluster) && drainButton(node), removeButton(cluster, node)] },
    ],
  });
}

/**
 * @param {string} state A node's state, or a replica's role.
 * @returns {Tone}
 */
function toneOf(state) {
  if (state === "up") return "good";
  if (state === "leader") return "accent";
  if (state === "down" || state === "full") return "bad";
  return state === "follower" || state === "reader" ? "plain" : "warn";
}

/** @param {ClusterNode} node */
function drainButton({ name, state }) {
  if (state === "draining" || state === "drained") {
    return action("Undo drain", () => attempt(() => api.setDrained(name, false).then(() => `${name} serves again.`)), "quiet");
  }
  return ["up", "catching up", "full"].includes(state) && action("Drain", () => drain(name), "quiet");
}

/** @type {(cluster: Cluster, node: ClusterNode) => import("../lib/dom.js").View} */
const removeButton = (cluster, node) =>
  canChange(cluster) && cluster.nodes.length > 1 && node.state !== "removing" && action("Remove", () => removeNode(cluster, node), "quiet bad");

/** @param {string} name */
function drain(name) {
  ask({
    title: `Drain ${name}?`,
    body: h("p", {}, "It hands over what it leads, and its clients connect again elsewhere. It goes on voting, and stays drained until you undo that or restart it."),
    verb: "Drain",
    destructive: true,
    act: () => api.setDrained(name, true).then(() => `${name} is handing over.`),
  });
}

/** @param {Shard[]} shards */
function catchUpCard(shards) {
  const rows = shards.flatMap(({ shard, replicas }) => replicas.filter(({ role }) => behind.includes(role)).map((replica) => ({ shard, ...replica })));
  return rows.length > 0 && card("Catching up", h("span", { class: "muted" }, counted(rows.length, "replica")), h("div", { class: "capped" }, table({
    label: "replicas that are catching up",
    rows: rows.sort((a, b) => b.copied_bytes - a.copied_bytes),
    key: ({ node, shard }) => `${node} ${shard}`,
    columns: [
      { title: "Replica", kind: "main", cell: ({ node, shard, role }) => [`Shard ${shard} on ${node}`, badge(role, toneOf(role))] },
      { title: "Copied", kind: "number", cell: (replica) => replica.copied_bytes > 0 && bytes(replica.copied_bytes) },
      { title: "Lag", kind: "number", cell: (replica) => figure(replica.lag) },
    ],
  })));
}

/** @param {Shard[]} shards */
function shardTable(shards) {
  return table({
    label: "shards",
    rows: shards,
    key: (shard) => shard.shard,
    columns: [
      { title: "Shard", kind: "main", cell: (shard) => [`Shard ${shard.shard}`, !shard.leader && badge("no leader", "bad"), groupsOf(shard)] },
      { title: "Replicas", kind: "wide", cell: (shard) => h("div", { class: "replicas" }, shard.replicas.map(replicaBadge)) },
      { title: "Leader", kind: "text", cell: ({ leader, pinned }) => dotted(leader, pinned && `pinned to ${pinned}`) },
      { title: "Term", kind: "number", cell: (shard) => figure(shard.term) },
    ],
  });
}

/** @param {Shard} shard */
function groupsOf({ shard, groups }) {
  const links = groups.slice(0, fewGroups).map((group) => link("group", { name: group }, group));
  return detail(shard === 0 && "the groups and users", ...links, groups.length > fewGroups && `${count(groups.length - fewGroups)} more`);
}

/** @param {Replica} replica */
const replicaBadge = ({ node, role }) => badge(role === "follower" ? node : `${node} ${role}`, toneOf(role));
