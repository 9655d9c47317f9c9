// What became of a message.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, instant } from "../lib/format.js";
import { bothSpellings } from "../lib/names.js";
import { amend, param } from "../lib/route.js";
import { groups, scope, spansGroups } from "../lib/session.js";
import { ago, badge, detail, dotted, empty, heading } from "../parts/blocks.js";
import { reason } from "../parts/dialog.js";
import { field, input, select } from "../parts/form.js";
import { clientLink, messageLink, placeLink } from "../parts/links.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Step, Story } from "../lib/types.js"
 * @import { Tone } from "../parts/blocks.js"
 */

const mostStories = 50;

/** The labels of what can be asked by, under the API's names. */
const criteria = { id: "Message id", correlation_id: "Correlation id", client: "Client", destination: "Queue or topic" };

/** @type {Record<string, Tone>} */
const tones = {
  waiting: "accent", scheduled: "accent", delivered: "second", settled: "good",
  returned: "warn", unrouted: "warn", expired: "warn", purged: "warn", deleted: "warn",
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
    amend(Object.fromEntries([...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value)])));
  }
  return h("form", { class: "card question", role: "search", onsubmit: submit },
    Object.entries(criteria).map(([name, label]) => field(label, input({ name, value: param(name) }))),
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
    const { items, complete } = await api.trace({ ...asked, group: param("in") || scope(), limit: mostStories });
    return box([
      items.length > 0 ? h("ol", {}, items.map((story) => storyItem(story, items.length === 1))) : notFound(),
      !complete && h("footer", { class: "pager muted" }, "There may be more. Fill in another field to narrow the search."),
    ]);
  } catch (error) {
    if (error instanceof api.Failure && error.status === 400) return box(h("div", { role: "alert" }, empty("alarm", "That cannot be traced", reason(error))));
    throw error;
  }
}

function notFound() {
  return empty("trace", "No such message is on record",
    "Removals by a rule are kept across restarts, but deliveries only for a while. It may have been delivered earlier, or never have arrived.");
}

/**
 * @param {Story} story
 * @param {boolean} open
 */
function storyItem(story, open) {
  const { group, id, destination, sender, correlation_id, fates, events } = story;
  return h("li", { class: "story", key: id ? `${group} ${id}` : undefined },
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
        address && placeLink({ group, address }),
        client && ["client ", clientLink(group, client)],
        position && messageLink({ group, address }, position, "open the message", id)),
      detail(words)),
  ];
}
