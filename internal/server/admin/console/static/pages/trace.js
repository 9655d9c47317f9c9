// What became of a message.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, instant, moment } from "../lib/format.js";
import { bothSpellings } from "../lib/names.js";
import { amend, param, trail } from "../lib/route.js";
import { groups, scope, spansGroups } from "../lib/session.js";
import { ago, badge, detail, dotted, empty, heading } from "../parts/blocks.js";
import { reason } from "../parts/dialog.js";
import { field, input, select } from "../parts/form.js";
import { clientLink, messageLink, placeLink } from "../parts/links.js";
import { limit, step } from "../parts/paging.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Step, Story, Trace } from "../lib/types.js"
 * @import { Tone } from "../parts/blocks.js"
 */

/** The labels of what can be asked by, under the API's names. */
const criteria = { id: "Message id", correlation_id: "Correlation id", client: "Client", destination: "Queue or topic" };

/** @type {Record<string, Tone>} */
const tones = {
  waiting: "accent", scheduled: "accent", prepared: "accent", retained: "accent", delivered: "second", settled: "good",
  returned: "warn", unrouted: "warn", unmatched: "warn", "rolled-back": "warn", expired: "warn", purged: "warn", deleted: "warn",
  refused: "bad", dropped: "bad", "dead-lettered": "bad",
};

/** @type {import("../lib/live.js").Page} */
export const tracePage = () => async () => {
  const found = await results();
  return () => [heading({ title: "Message trace", about: "What became of a message, for whom, and why." }), questionForm(), found];
};

function questionForm() {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  function submit(event) {
    event.preventDefault();
    amend({ ...Object.fromEntries([...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value)])), cursor: "" });
  }
  return h("form", { class: "card question", role: "search", onsubmit: submit },
    Object.entries(criteria).map(([name, label]) => [
      name === "client" && field("Direction", select({ name: "direction", value: param("direction") }, ["to", "from"], "to or from")),
      field(label, input({ name, value: param(name) })),
    ]),
    spansGroups() && field("Group", select({ name: "in", value: param("in") }, groups(), "All groups")),
    h("button", { class: "solid accent" }, "Trace"));
}

/** @returns {Promise<View>} */
async function results() {
  /** @param {View} content */
  const box = (content) => h("section", { class: "card", "aria-label": "Messages" }, content);
  const asked = Object.fromEntries(Object.keys(criteria).map((name) => [name, param(name)]));
  if (!Object.values(asked).some(Boolean)) {
    return box(empty("trace", "Fill in any of the fields",
      "If a device says that it missed a message, give its client id. A queue or topic may have wildcards, in JMS or MQTT spelling."));
  }
  try {
    const direction = asked.client && param("direction");
    const answer = await api.trace({ ...asked, direction, cursor: param("cursor"), group: param("in") || scope(), limit: limit() });
    const { items } = answer;
    return box([
      h("div", { class: "reach" }, horizon(answer), asked.client && (items.length === 0 || items.some((story) => story.missed)) && filters(asked.client, answer)),
      items.length > 0 ? h("ol", {}, items.map((story) => storyItem(story, items.length === 1))) : notFound(),
      pager(answer),
    ]);
  } catch (error) {
    if (error instanceof api.Failure && error.status === 400) return box(h("div", { role: "alert" }, empty("alarm", "That cannot be traced", reason(error))));
    throw error;
  }
}

function notFound() {
  return empty("trace", "The trace knows of no such message", "It did not arrive in the time that the trace sees. Of an earlier one that has left, it may know nothing.");
}

/**
 * How far back the trace sees.
 * @param {Trace} answer
 */
function horizon({ since, failures_since, forgotten }) {
  return since > 0 && h("p", { class: "muted" },
    `The trace sees back to ${moment(new Date(since))}`,
    !forgotten && ", when the group was loaded",
    failures_since < since && `, and what went wrong back to ${moment(new Date(failures_since))}`,
    ". Of earlier messages it knows those that are stored, and those that a rule or an operator removed.");
}

/**
 * What a client subscribes to, for comparing with the topic of a message that it has missed.
 * @param {string} client
 * @param {Trace} answer
 */
function filters(client, { filters: all }) {
  const most = 20;
  const texts = all.slice(0, most).map(({ destination, mqtt, selector }) => (mqtt || destination) + (selector ? ` where ${selector}` : ""));
  return h("p", { class: "name" }, h("strong", {}, client), " now subscribes to ",
    all.length === 0 ? "no topic" : texts.map((text, i) => [i > 0 && ", ", h("code", {}, text)]),
    all.length > most && ` and ${count(all.length - most)} more`, ".");
}

/** @param {Trace} answer */
function pager({ complete, next }) {
  const cursor = param("cursor");
  return (cursor !== "" || !complete) && h("footer", { class: "pager row" },
    h("span", { class: "muted" }, complete || next ? "The newest message comes first." : "There may be more: a group is not running, or the search ran out of time."),
    (cursor !== "" || next !== "") && h("nav", { "aria-label": "Paging" },
      step("Newest", cursor !== "", () => amend({ cursor: "" })),
      step("Newer", trail().length > 0, () => amend({ cursor: trail().at(-1) }, trail().slice(0, -1))),
      step("Older", next !== "", () => amend({ cursor: next }, [...trail(), cursor]))));
}

/**
 * @param {Story} story
 * @param {boolean} open
 */
function storyItem(story, open) {
  const { group, id, destination, sender, correlation_id, fates, events, other_copies, complete } = story;
  return h("li", { class: "story", key: story.cursor },
    h("div", {},
      id ? h("strong", { class: "mono name" }, id) : h("strong", {}, counted(story.count, "message")),
      detail(
        spansGroups() && group,
        destination && ["to ", placeLink({ group, address: destination }, bothSpellings(destination))],
        sender && ["from ", clientLink(group, sender)],
        correlation_id && `correlation ${correlation_id}`,
        ago(story.at))),
    h("div", {},
      h("ul", { class: "fates" }, fates.map((fate) => h("li", {}, stepText(story, fate)))),
      detail(
        other_copies > 0 && `${count(other_copies)} other ${other_copies === 1 ? "copy is" : "copies are"} not shown`,
        id && !complete && "It is older than the trace sees, so steps and copies may be missing"),
      events.length > 0 && h("details", { open },
        h("summary", {}, counted(events.length, "step")),
        h("ol", { class: "steps" }, events.map((event) =>
          h("li", {}, h("time", { class: "detail" }, event.at > 0 && instant(new Date(event.at))), stepText(story, event)))))));
}

/**
 * @param {Story} story
 * @param {Step} step
 */
function stepText({ group, id }, { state, address, position, client, detail: words }) {
  return [
    h("span", {}, badge(state, tones[state])),
    h("div", {},
      dotted(
        address && placeLink({ group, address }, address === `session://${client}` ? "MQTT session" : undefined),
        client && ["client ", clientLink(group, client)],
        position && messageLink({ group, address }, position, "open the message", id)),
      detail(words)),
  ];
}
