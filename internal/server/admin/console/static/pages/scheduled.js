// The scheduled messages.

import { cancelScheduled } from "../actions/scheduled.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import * as messages from "../lib/messages.js";
import { amend, param } from "../lib/route.js";
import { home, spansGroups } from "../lib/session.js";
import { action, empty, heading } from "../parts/blocks.js";
import { placeLink } from "../parts/links.js";
import { atLeast, groupChoice, hint, listedGroup, searching, selectorForm, unlisted } from "../parts/messagelist.js";
import { cursorPager, limit, searchBox, searchOn } from "../parts/paging.js";
import { jobKey, scheduledTable } from "../parts/scheduled.js";
import { Ticks } from "../parts/ticks.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Count } from "../lib/messages.js"
 * @import { Messages } from "../lib/types.js"
 * @typedef {{address: string, search: string, selector: string}} Filter
 */

/** @type {import("../lib/live.js").Page} */
export function scheduledPage() {
  const ticks = new Ticks(jobKey);
  return async () => {
    const [asked, filter] = [location.hash, { address: param("address"), search: param("search"), selector: param("selector") }];
    const group = listedGroup() || (spansGroups() ? "" : home());
    const narrowed = Object.values(filter).some(Boolean);
    ticks.keepFor(JSON.stringify([group, filter]));
    try {
      const page = await messages.scheduled({ group, ...filter, cursor: param("cursor"), limit: limit(), preview: 160 });
      const found = !searchOn(page, asked) && group && page.items.length > 0 ? await messages.countSome("scheduled", { group, ...filter }) : undefined;
      return () => frame(bulkActions(group, filter, page, ticks, found),
        hint(page),
        page.items.length > 0 ? scheduledTable(page.items, ticks) : nothing(page),
        (page.items.length > 0 || param("cursor")) && cursorPager(page, narrowed && found ? `${atLeast(found)} that match, among ${count(page.total)}` : undefined));
    } catch (error) {
      const problem = unlisted(error);
      return () => frame(false, problem);
    }
  };
}

/**
 * @param {View} actions
 * @param {View[]} content
 */
function frame(actions, ...content) {
  const address = param("address");
  return [
    heading({
      title: "Scheduled messages",
      about: address
        ? ["Those for ", placeLink({ group: home(), address }, address), ", the soonest first."]
        : "They wait on disk until they are due. Within a group, the soonest come first.",
      actions,
    }),
    h("section", { class: "card" },
      h("header", { class: "row" },
        address ? h("button", { onclick: () => amend({ address: "", cursor: "" }) }, "Show all destinations") : searchBox("Search destinations"),
        selectorForm(),
        groupChoice()),
      content),
  ];
}

/**
 * Cancels the ticked messages or, with none, all that are listed of one group.
 * @param {string} group
 * @param {Filter} filter
 * @param {Messages} page
 * @param {Ticks} ticks
 * @param {Count | undefined} found
 */
function bulkActions(group, filter, page, ticks, found) {
  const ticked = ticks.all;
  if (ticked.length > 0) {
    return [ticks.clearButton(page.items), action(`Cancel ${count(ticked.length)} selected`, () => cancelScheduled({ messages: ticked, done: ticks.clear }), "bad")];
  }
  if (!found) return false;
  const label = Object.values(filter).some(Boolean) ? `Cancel ${atLeast(found)} matching` : `Cancel all ${atLeast(found)}`;
  return action(label, () => cancelScheduled({ group, choice: filter }), "bad");
}

/** @param {Messages} page */
function nothing(page) {
  if (page.next) return searching();
  if (page.total > 0) return empty("trace", param("cursor") ? "None from here on" : "No scheduled messages match", "The search has reached the end.");
  return empty("scheduled", "No messages are scheduled", ["A sender schedules one with a property such as ", h("code", {}, "AMQ_SCHEDULED_DELAY"), "."]);
}
