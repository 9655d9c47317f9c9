// Starts the console: picks the page that the address names, and draws it in the shell.

import { admission } from "./lib/api.js";
import { render } from "./lib/dom.js";
import { reload, tick, visit } from "./lib/live.js";
import { listOf } from "./lib/names.js";
import * as route from "./lib/route.js";
import { operator } from "./lib/session.js";
import { actorsPage } from "./pages/actors.js";
import { auditPage } from "./pages/audit.js";
import { bridgesPage } from "./pages/bridges.js";
import { browsePage } from "./pages/browse.js";
import { clientPage } from "./pages/client.js";
import { clientsPage } from "./pages/clients.js";
import { clusterPage } from "./pages/cluster.js";
import { diskPage } from "./pages/disk.js";
import { groupPage } from "./pages/group.js";
import { groupsPage } from "./pages/groups.js";
import { loginPage } from "./pages/login.js";
import { messagePage } from "./pages/message.js";
import { overviewPage } from "./pages/overview.js";
import { queuesPage } from "./pages/queues.js";
import { retainedPage } from "./pages/retained.js";
import { scheduledPage } from "./pages/scheduled.js";
import { subscribersPage } from "./pages/subscribers.js";
import { topicsPage } from "./pages/topics.js";
import { tracePage } from "./pages/trace.js";
import { closeMenu, focusPage, shell } from "./parts/shell.js";

/** @import { Page } from "./lib/live.js" */

/** @type {Map<string, Page>} */
const pages = new Map([
  ["", overviewPage],
  ["queues", queuesPage],
  ["topics", topicsPage],
  ["subscribers", subscribersPage],
  ["browse", browsePage],
  ["message", messagePage],
  ["clients", clientsPage],
  ["client", clientPage],
  ["retained", retainedPage],
  ["scheduled", scheduledPage],
  ["bridges", bridgesPage],
  ["trace", tracePage],
  ["disk", diskPage],
  ["groups", groupsPage],
  ["group", groupPage],
  ["cluster", clusterPage],
  ["actors", actorsPage],
  ["audit", auditPage],
]);

/** @type {Page} */
const missingPage = () => () => Promise.reject(new Error("the console has no page at this address"));

/** The entry of the menu that the present page belongs under. */
function section() {
  const page = route.page();
  if (page === "client") return "clients";
  if (page === "group") return "groups";
  if (page !== "browse" && page !== "message") return page;
  if (route.param("scheduled")) return "scheduled";
  const list = listOf(route.param("address"));
  return list === "topics" ? "retained" : list;
}

function draw() {
  render(document.getElementById("app") ?? document.body, admission.out ? loginPage() : shell(section()));
  document.title = [document.querySelector("h1 > span")?.textContent, operator.broker_name, "ActorMQ"].filter(Boolean).join(" · ");
}

function arrive() {
  document.querySelector("dialog")?.close();
  closeMenu();
  visit(pages.get(route.page()) ?? missingPage);
}

addEventListener("redraw", draw);
addEventListener("amend", reload);
addEventListener("enter", () => {
  arrive();
  focusPage();
});
addEventListener("hashchange", () => {
  arrive();
  // The group picker keeps the focus, since the arrow keys step through its choices one change at a time.
  if (!document.activeElement?.matches("select")) focusPage();
});
document.addEventListener("visibilitychange", tick);
arrive();
