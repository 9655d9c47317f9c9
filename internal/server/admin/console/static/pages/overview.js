// The first page: is all well, and if not, where to look.

import { sendMessage } from "../actions/send.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted, rate, sentence } from "../lib/format.js";
import { redraw } from "../lib/live.js";
import { scope, spansGroups } from "../lib/session.js";
import { action, age, badge, card, dotted, empty, facts, heading, meter, tiles } from "../parts/blocks.js";
import { chart } from "../parts/chart.js";
import { cureHref, cureText } from "../parts/cures.js";
import { holderName, storeMeter } from "../parts/holders.js";
import { icon } from "../parts/icons.js";
import { link } from "../parts/links.js";

/**
 * @import { Page } from "../lib/live.js"
 * @import { Alarm, ClusterNode, Disk, Overview, Totals } from "../lib/types.js"
 */

const fewAlarms = 4;
const topHolders = 5;

/** @type {Page} */
export function overviewPage() {
  const [rateChart, backlogChart] = [chart(redraw), chart(redraw)];
  let allAlarms = false;

  function toggleAlarms() {
    allAlarms = !allAlarms;
    redraw();
  }

  return async () => {
    const group = scope();
    const [overview, { items: points }, disk] = await Promise.all([
      api.overview({ group }), api.history({ group }), api.disk({ group, limit: topHolders }),
    ]);
    const { cluster } = overview;
    const nodes = cluster && (await api.cluster({})).nodes;
    const times = points.map((point) => point.at);
    const rates = [
      { name: "In", tone: "accent", values: points.map((point) => point.in_per_second) },
      { name: "Out", tone: "second", values: points.map((point) => point.out_per_second) },
    ];
    const backlog = [{ name: "Pending", tone: "warn", values: points.map((point) => point.pending) }];

    return () => [
      heading({
        title: "Overview",
        about: dotted(`ActorMQ ${overview.version}`, `up for ${age(overview.started)}`,
          cluster && `${cluster.up} of ${cluster.nodes} nodes are up, and this is ${cluster.node}`),
        actions: action("Send a message", () => sendMessage()),
      }),
      isUnused(overview.totals) && firstSteps(),
      headline(overview),
      alarmList(overview, allAlarms, toggleAlarms),
      h("div", { class: "halves" },
        rateChart({ title: "Messages a second", times, series: rates, format: rate }),
        backlogChart({ title: "Backlog", times, series: backlog, format: count }),
        diskCard(disk),
        inventory(overview.totals),
        nodes && nodeCard(nodes)),
    ];
  };
}

/** @param {Totals} totals */
const isUnused = (totals) => totals.messages_in + totals.connections + totals.pending + totals.queues + totals.subscribers + totals.retained === 0;

function firstSteps() {
  return h("section", { class: "card" }, empty("overview", "Ready for a first message", [
    "Connect an MQTT, STOMP, JMS or AMQP client, or run ", h("code", {}, "broker send orders hello"), " and then ",
    h("code", {}, "broker receive orders"), ". Queues and topics appear as they are used.",
  ], action("Send a first message", () => sendMessage(), "solid accent")));
}

/** @param {Overview} overview */
function headline({ totals, in_per_second, out_per_second }) {
  const perSecond = h("small", { class: "muted" }, " /s");
  return tiles([
    ["Messages in", [rate(in_per_second), perSecond], `${count(totals.messages_in)} since start`],
    ["Messages out", [rate(out_per_second), perSecond], `${count(totals.messages_out)} since start`],
    ["Pending", link("disk", { sort: "-messages" }, count(totals.pending)), `${count(totals.in_flight)} in flight`],
    ["Connections", link("clients", { state: "online" }, count(totals.connections)), counted(totals.consumers, "consumer")],
    ["Scheduled", link("scheduled", {}, count(totals.scheduled)), "stored for later"],
    ["Dead letters", link("queues", { state: "dead-letters", sort: "-pending" }, count(totals.dead_letters)), totals.dead_letters > 0 ? "to retry or delete" : "none waiting"],
  ]);
}

/**
 * @param {Overview} overview
 * @param {boolean} all
 * @param {() => void} toggle
 */
function alarmList({ alarms, alarm_count }, all, toggle) {
  if (alarms.length === 0) return h("p", { class: "card alarm good" }, icon("fine"), "No alarms. Nothing needs your attention.");
  const shown = all ? alarms : alarms.slice(0, fewAlarms);
  return h("section", { class: "card alarms", "aria-label": "Alarms" },
    h("ul", {}, shown.map(alarmLine)),
    alarms.length > fewAlarms && h("footer", { class: "pager row" },
      h("span", { class: "muted" }, `${count(shown.length)} of ${counted(alarm_count, "alarm")}`),
      h("button", { class: "quiet", "aria-expanded": all, onclick: toggle }, all ? "Show fewer" : "Show more")));
}

/** @param {Alarm} alarm */
function alarmLine(alarm) {
  const tone = alarm.level === "critical" ? "bad" : alarm.level === "warning" ? "warn" : "plain";
  return h("li", {}, h("a", { class: `alarm ${tone}`, href: cureHref(alarm.link) },
    icon("alarm"),
    h("span", { class: "unseen" }, `${alarm.level}: `),
    h("div", { class: "name" },
      sentence(alarm.text), " ", spansGroups() && alarm.group && badge(alarm.group),
      h("div", { class: "detail" }, cureText(alarm.cure))),
    icon("right")));
}

/** @param {Disk} disk */
function diskCard({ store, items, live_bytes }) {
  return card("Disk", link("disk", {}, "All holders"), h("div", { class: "padded" },
    store && storeMeter(store),
    items.length === 0 && h("p", { class: "muted" }, "No messages are stored."),
    h("ol", { class: "holders" }, items.map((holder) => h("li", { key: `${holder.group} ${holder.kind} ${holder.name}` },
      h("div", {}, holderName(holder)),
      meter("Share of stored messages", holder.bytes / live_bytes, "second"),
      h("span", {}, bytes(holder.bytes)))))));
}

/** @param {ClusterNode[]} nodes */
function nodeCard(nodes) {
  return card("Nodes", link("cluster", {}, "The cluster"), facts(nodes.map(({ name, state, problem, leads, lag }) => [
    name,
    state === "down" ? dotted(state, problem) : dotted(state, `leads ${counted(leads, "shard")}`, `lag ${count(lag)}`),
  ])));
}

/** @param {Totals} totals */
function inventory(totals) {
  const removed = Object.entries(totals.removed ?? {}).filter(([, n]) => n > 0).map(([rule, n]) => `${count(n)} ${rule}`);
  return card(scope() ? "In this group" : "On this broker", false, facts([
    ["Queues", link("queues", {}, count(totals.queues))],
    ["Topics", link("topics", {}, count(totals.topics))],
    ["Durable subscribers", link("subscribers", {}, count(totals.subscribers))],
    ["Retained messages", link("retained", {}, count(totals.retained))],
    ["Scheduled messages", link("scheduled", {}, count(totals.scheduled))],
    ["Prepared transactions", count(totals.prepared_transactions)],
    ["Producers held at a limit", count(totals.held_producers)],
    ["Removed by a rule", removed.join(", ") || "0"],
  ]));
}
