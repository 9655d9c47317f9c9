// The actor tree. Only the levels that are open are asked for.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { refresh } from "../lib/live.js";
import { protocolName } from "../lib/names.js";
import { param } from "../lib/route.js";
import { operator, scope, spansGroups } from "../lib/session.js";
import { action, ago, badge, detail, dotted, figure, heading } from "../parts/blocks.js";
import { ask } from "../parts/dialog.js";
import { icon } from "../parts/icons.js";
import { clientLink } from "../parts/links.js";
import { noMatch } from "../parts/listing.js";
import { searchBox, step } from "../parts/paging.js";
import { table } from "../parts/table.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Actor } from "../lib/types.js"
 * @typedef {{open: boolean, offset: number}} Fold How much of an actor's children is shown.
 * @typedef {{actor: Actor, name: string, depth: number, fold: Fold}} Line
 */

const levelSize = 25;
const fewChildren = 12;
const stuckMillis = 1000;

/** @type {import("../lib/live.js").Page} */
export function actorsPage() {
  /** @type {Map<string, Fold>} By path. */
  let folds = new Map();
  let search = "";

  /** @param {{path?: string, offset?: number, depth: number}} params */
  const read = (params) => api.actors({ group: scope(), search, limit: levelSize, ...params });

  /**
   * An actor's line, and those of all that is open below it.
   * @param {Actor} actor
   * @param {Actor} [parent]
   * @returns {Promise<Line[]>}
   */
  async function unfold(actor, parent, depth = 0) {
    const fold = folds.get(actor.path) ?? { open: !parent || Boolean(search) || opensByItself(actor, parent), offset: 0 };
    if (actor.child_count > 0) folds.set(actor.path, fold);
    if (fold.offset >= actor.child_count) fold.offset = 0;
    const name = parent ? actor.path.slice(parent.path.length).replace(/^\//, "") : actor.path;
    const below = fold.open ? await Promise.all((await children(actor, fold)).map((child) => unfold(child, actor, depth + 1))) : [];
    return [{ actor, name, depth, fold }, ...below.flat()];
  }

  /**
   * @param {Actor} actor
   * @param {Fold} fold
   */
  async function children({ path, child_count, children }, { offset }) {
    if (child_count === 0 || (children.length > 0 && offset === 0)) return children;
    try {
      return (await read({ path, offset, depth: 1 })).children;
    } catch (error) {
      if (error instanceof api.Failure && error.status === 404) return []; // it stopped just now
      throw error;
    }
  }

  return async () => {
    if (search !== param("search")) [search, folds] = [param("search"), new Map()];
    const root = await read({ depth: search ? 0 : 2 });
    const lines = await unfold(root);
    return () => [
      heading({ title: "Actors", about: "One that fails is replaced by its supervisor, but for a connection, which is closed. Idle ones stop, and come back when they are needed." }),
      h("section", { class: "card tree" },
        h("header", { class: "row" }, searchBox("Path or client")),
        search && root.child_count === 0 ? noMatch("actors") : actorTable(lines)),
    ];
  };
}

/**
 * A small broker's tree starts open; a large one's stays short.
 * @param {Actor} actor
 * @param {Actor} parent
 */
const opensByItself = (actor, parent) => actor.child_count <= fewChildren && (actor.kind === "folder" || parent.child_count <= 3);

/** @param {Line[]} lines */
function actorTable(lines) {
  /** @type {(cell: (actor: Actor) => View) => (line: Line) => View} Folders have no figures. */
  const ofActor = (cell) => ({ actor }) => actor.kind !== "folder" && cell(actor);
  return table({
    label: "actors",
    rows: lines,
    key: (line) => line.actor.path,
    columns: [
      { title: "Actor", kind: "main", cell: branch },
      Boolean(operator.node) && { title: "Node", kind: "text", cell: ofActor((actor) => actor.node) },
      { title: "State", kind: "text", cell: ofActor(state) },
      { title: "Mailbox", kind: "number", cell: ofActor((actor) => figure(actor.mailbox)) },
      { title: "Restarts", kind: "number", cell: ofActor((actor) => figure(Math.max(0, actor.incarnation - 1), "warn")) },
      { title: "Last failure", kind: "wide", cell: ofActor(lastFailure) },
      operator.debug_faults && {
        title: "Actions", kind: "actions", cell: ofActor((actor) => actor.path !== "/" && action("Crash", () => crash(actor), "quiet bad")),
      },
    ],
  });
}

/** @param {Line} line */
function branch({ actor, name, depth, fold }) {
  /** @param {Partial<Fold>} change */
  const refold = (change) => () => {
    Object.assign(fold, change);
    refresh();
  };
  const { offset, open } = fold;
  const end = Math.min(offset + levelSize, actor.child_count);
  const label = h("span", { class: "name" }, name);
  return h("div", { class: "branch" },
    Array.from({ length: depth }, () => h("span", { class: "indent" })),
    h("div", {},
      actor.child_count > 0
        ? h("button", { class: "quiet", "aria-expanded": open, onclick: refold({ open: !open }) }, icon(open ? "down" : "right"), label)
        : h("span", { class: "leaf" }, label, actor.client && [" ", clientLink(actor.client.group, actor.client.name)]),
      h("span", { class: "detail name" }, dotted(...about(actor), actor.child_count > 0 && count(actor.child_count))),
      open && actor.child_count > levelSize && h("span", { class: "detail level" },
        step("Previous", offset > 0, refold({ offset: offset - levelSize })),
        `${count(offset + 1)}–${count(end)}`,
        step("Next", end < actor.child_count, refold({ offset: end })))));
}

/** @param {Actor} actor */
function about({ kind, client }) {
  if (client) return [`${protocolName(client.protocol)} connection`, spansGroups() && client.group, client.remote_address];
  if (kind === "connection") return [kind, operator.node ? "not logged in, or passed on to its group's leader" : "not logged in"];
  return [kind !== "folder" && kind];
}

/** @param {Actor} actor */
function state(actor) {
  if (actor.busy_ms >= stuckMillis) return badge(`busy for ${duration(actor.busy_ms / 1000)}`, "bad");
  return badge(actor.state, actor.state === "restarting" ? "warn" : actor.state === "busy" ? "accent" : "plain");
}

/** @param {Actor} actor */
const lastFailure = ({ last_failure: failure }) => failure && [h("span", { class: "name" }, failure.reason), detail(ago(Date.parse(failure.at)))];

/** @param {Actor} actor */
function crash({ path, kind, client }) {
  const outcome = kind === "connection"
    ? `It will panic, and the socket${client ? ` of ${client.name}` : ""} will close. Nothing replaces it: the client has to connect again.`
    : "It will panic, and its supervisor will replace it.";
  ask({
    title: `Crash ${path}?`,
    body: h("p", { class: "name" }, `${outcome} Stored messages are kept; those in flight may be delivered again.`),
    verb: "Crash",
    destructive: true,
    act: () => api.crash(path).then(() => `Crashed ${path}.`),
  });
}
