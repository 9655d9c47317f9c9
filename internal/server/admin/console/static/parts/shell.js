// The frame around every page: the menu, the group picker, and word of any trouble in reaching the broker.

import { Failure } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { redraw, reload, shown, togglePause } from "../lib/live.js";
import { logOut } from "../lib/login.js";
import { href } from "../lib/route.js";
import { WrongGroup, groups, operator, scope } from "../lib/session.js";
import { nextTheme, theme } from "../lib/theme.js";
import { empty } from "./blocks.js";
import { attempt, reason } from "./dialog.js";
import { field, select } from "./form.js";
import { icon } from "./icons.js";

/** @import { IconName } from "./icons.js" */

/** @type {[page: string, label: string, icon: IconName][]} */
const sections = [
  ["", "Overview", "overview"],
  ["queues", "Queues", "queues"],
  ["topics", "Topics", "topics"],
  ["subscribers", "Subscribers", "subscribers"],
  ["clients", "Clients", "clients"],
  ["retained", "Retained", "retained"],
  ["scheduled", "Scheduled", "scheduled"],
  ["bridges", "Bridges", "bridges"],
  ["trace", "Trace", "trace"],
  ["disk", "Disk", "disk"],
  ["groups", "Groups", "groups"],
  ["cluster", "Cluster", "cluster"],
  ["actors", "Actors", "actors"],
  ["audit", "Audit", "audit"],
];

const fewMissing = 5;

let menuOpen = false;

/** Folds the menu away, on a screen that is too narrow to keep it open. */
export function closeMenu() {
  menuOpen = false;
}

function toggleMenu() {
  menuOpen = !menuOpen;
  redraw();
}

/** Puts the keyboard at the top of the page. */
export function focusPage() {
  document.querySelector("main")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/**
 * The whole console.
 * @param {string} current The page whose entry in the menu is lit.
 */
export function shell(current) {
  return [
    h("button", { class: "skip", onclick: focusPage }, "Skip to the page"),
    h("aside", { class: "side" }, h("div", {},
      h("div", { class: "top" },
        h("a", { class: "brand", href: href("") }, h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), h("span", { class: "name" }, operator.broker_name ?? "ActorMQ")),
        h("button", { class: "quiet", "aria-expanded": menuOpen, onclick: toggleMenu }, scope() && `${scope()} · `, "Menu", icon("menu"))),
      h("div", { class: menuOpen ? "menu open" : "menu" },
        groupPicker(current),
        h("nav", { "aria-label": "Pages" }, sections.filter(([page]) => page !== "cluster" || operator.node).map(([page, label, picture]) =>
          h("a", { href: href(page), "aria-current": page === current ? "page" : undefined, onclick: menuOpen && toggleMenu }, icon(picture), label))),
        footer()))),
    h("main", { tabindex: -1, "aria-busy": shown.waiting }, content(current)),
  ];
}

/** @param {string} current */
function groupPicker(current) {
  if (operator.group || (groups().length < 2 && !scope())) return false;
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const pick = (event) => location.assign(href(current, { group: event.currentTarget.value }));
  return field("Group", select({ value: scope(), onchange: pick }, groups(), "All groups"));
}

function footer() {
  const [tone, state] = shown.paused ? ["plain", "Updates paused"] : unreachable() ? ["bad", "Reconnecting"] : operator.role ? ["good", "Live"] : ["plain", "Connecting"];
  const who = [operator.name, operator.group && `group ${operator.group}`, operator.role];
  return h("footer", {},
    h("button", { class: "quiet", title: shown.paused ? "Resume updates" : "Pause updates", onclick: togglePause },
      h("span", { class: `pulse ${tone}` }), state),
    h("button", { class: "quiet", onclick: () => { nextTheme(); redraw(); } }, icon("theme"), `Theme: ${theme()}`),
    operator.name && h("p", { class: "muted name" }, who.filter(Boolean).join(" · ")),
    Boolean(operator.session_ends) && h("button", { class: "quiet", onclick: () => attempt(() => logOut().then(() => "Logged out.")) }, icon("logout"), "Log out"));
}

function unreachable() {
  return shown.problem instanceof Failure && (shown.problem.status === 0 || shown.problem.status >= 500);
}

/** @param {string} current */
function content(current) {
  const { view, problem } = shown;
  if (view) {
    const note = unreachable() ? "This is how things last stood; the console keeps trying." : "This is how it last stood.";
    return [Boolean(problem) && h("p", { class: "stale callout warn name", role: "alert" }, `${reason(problem)} ${note}`), missingNote(), view()];
  }
  if (!problem) return h("p", { class: "loading muted" }, "Loading…");
  const [page, label] = sections.find(([name]) => name === current) ?? ["", "Overview"];
  if (problem instanceof WrongGroup) {
    return h("div", { class: "card", role: "alert" }, empty("groups", "This group cannot be shown", reason(problem),
      h("a", { class: "button", href: href(page) }, operator.group ? "Show your group" : "Show all groups")));
  }
  const [out, outLabel] = location.hash === href(page) ? ["", "Overview"] : [page, label];
  return h("div", { class: "card", role: "alert" }, empty("alarm", "This page cannot be shown", reason(problem),
    h("button", { onclick: reload }, "Try again"),
    location.hash !== href(out) && h("a", { class: "button", href: href(out) }, `Go to ${outLabel}`)));
}

/** Names the groups and nodes of a cluster that the page leaves out. */
function missingNote() {
  const { missing } = shown;
  const named = missing.slice(0, fewMissing).map(([what]) => what).join(", ");
  const more = missing.length > fewMissing ? ` and ${missing.length - fewMissing} more` : "";
  return missing.length > 0 && h("p", { class: "stale callout warn name", role: "status" }, `This page leaves out ${named}${more}: ${missing[0]?.[1]}.`);
}
