// What the console reads of the API's answers. openapi.yaml says what each field means.

/**
 * @template T
 * @typedef {{items: T[], total: number}} List
 */

/** @typedef {{name: string, role?: string, may_change: boolean, group: string, debug_faults: boolean, session_ends?: number, node?: string, broker_name?: string}} Operator */

/**
 * @typedef {{
 *   version: string, started: number, totals: Totals, in_per_second: number, out_per_second: number,
 *   alarms: Alarm[], alarm_count: number,
 *   cluster?: {node: string, nodes: number, up: number},
 * }} Overview
 * @typedef {{
 *   connections: number, queues: number, topics: number, subscribers: number, consumers: number, retained: number,
 *   scheduled: number, prepared_transactions: number, held_producers: number, pending: number, in_flight: number,
 *   dead_letters: number, live_bytes: number, messages_in: number, messages_out: number, removed: Record<string, number>,
 * }} Totals
 * @typedef {{level: string, kind: string, text: string, group: string, address: string, client: string, node?: string, cure: string, link: string}} Alarm
 * @typedef {{at: number, in_per_second: number, out_per_second: number, pending: number}} Point
 */

/**
 * @typedef {List<Holder> & {live_bytes: number, store: Store | null}} Disk
 * @typedef {{allocated_bytes: number, free_bytes: number, total_bytes: number, usage: number, state: string, damage: string, node?: string}} Store
 * @typedef {{
 *   group: string, kind: string, name: string, address: string, messages: number, bytes: number,
 *   oldest: number, consumers: number, last_seen: number,
 * }} Holder
 */

/**
 * @typedef {{name: string, suspended: boolean, outage: string, users: number, totals: Totals, quota: Quota}} Group
 * @typedef {{
 *   connections: Use, destinations: Use, subscriptions: Use, disk_bytes: Use, memory_bytes: Use,
 *   messages_per_second: Use, bytes_per_second: Use,
 * }} Quota
 * @typedef {{used: number, limit: number}} Use
 */

/**
 * @typedef {{
 *   group: string, kind: string, name: string, address: string,
 *   pending: number, consumers: number, enqueued: number, dequeued: number, in_flight: number,
 *   acknowledged: number, expired: number, dropped: number, dead_lettered: number, bytes: number,
 *   oldest: number, last_seen: number, paused: boolean, dead_letter_queue: boolean, retrying: number, removed: number, why_kept: string,
 *   client: string, filters?: Filter[], attached?: Consumer[],
 *   limits?: import("../parts/holds.js").Limits, holds?: import("../parts/holds.js").Hold[],
 * }} Backlog
 * @typedef {{client: string, selector: string, prefetch: number, in_flight: number}} Consumer
 * @typedef {{destination: string, mqtt: string, selector: string, qos: number}} Filter
 * @typedef {{
 *   group: string, name: string, mqtt_name: string, retained: boolean, deletable: boolean,
 *   pending: number, consumers: number, enqueued: number, dequeued: number,
 * }} Topic
 */

/**
 * @typedef {{
 *   group: string, name: string, online: boolean, protocol: string, transport: string, remote_address: string,
 *   user: string, connected: number, last_seen: number, pending: number, buffered_bytes: number, in_flight: number,
 *   dropped: number, sent: number, delivered: number, subscription_count: number, held: boolean, slow: boolean,
 *   reconnects: number, flapping: boolean, rival_address: string, login_expires?: number,
 *   certificate?: {common_name: string, issuer: string, serial: string, expires: number},
 *   last_disconnect: {at: number, reason: string, remote_address: string} | null, subscriptions?: Subscription[],
 *   last_refusal: Refusal | null, refusals?: Refusal[],
 *   hold?: import("../parts/holds.js").Hold, paused?: string[], clean_session: boolean, has_will: boolean,
 * }} Client
 * @typedef {{
 *   request: string, reason: string, user: string, protocol: string, listener: string, remote_address: string, node: string,
 *   destination: string, cause: string, at: number, first: number, count: number,
 * }} Refusal
 * @typedef {{kind: string, address: string, filters?: Filter[], pending: number, in_flight: number, prefetch: number}} Subscription
 */

/**
 * @typedef {List<Message> & {next: string, stopped_after?: number, hint?: string}} Messages
 * @typedef {{
 *   group: string, id: string, position: string, destination: string, timestamp: number, arrived: number, expires: number,
 *   persistent: boolean, priority: number, qos: number, deliveries: number, delivered_to: string,
 *   correlation_id: string, reply_to: string, type: string, content_type: string, user_id: string, group_id: string,
 *   origin: string, failure: string, failure_summary: string, schedule?: Schedule, properties?: Property[],
 *   body_kind: string, body_bytes: number, body: string, body_encoding: string, truncated: boolean,
 * }} Message
 * @typedef {{due: number, period_ms: number, repeats_left: number, cron: string, times_sent: number}} Schedule
 * @typedef {{name: string, type: string, value: string}} Property
 * @typedef {{
 *   to: string, body: string, body_encoding: string, persistent: boolean, retain: boolean, priority: number, ttl_ms: number,
 *   correlation_id: string, reply_to: string, type: string, content_type: string, group_id: string,
 *   properties: Record<string, string | number | boolean>,
 * }} NewMessage
 * @typedef {{all?: boolean, positions?: string[], ids?: string[], selector?: string, origin?: string, limit?: number, through?: string, to?: string}} Choice
 * @typedef {{count: number, in_flight: number, skipped: number, why_skipped: string}} Outcome
 */

/**
 * @typedef {{
 *   group: string, id: string, correlation_id: string, destination: string, sender: string, count: number, at: number,
 *   fates: Step[], events: Step[], other_copies: number, complete: boolean, missed?: boolean, cursor: string,
 * }} Story
 * @typedef {{
 *   items: Story[], complete: boolean, next: string, since: number, failures_since: number, forgotten: boolean, filters: Filter[],
 * }} Trace
 * @typedef {{at: number, state: string, address: string, position: string, client: string, reason: string, detail: string}} Step
 */

/**
 * @typedef {{
 *   path: string, kind: string, state: string, incarnation: number, mailbox: number, busy_ms: number,
 *   last_failure: {at: string, reason: string} | null, child_count: number, children: Actor[], node?: string,
 *   client?: {group: string, name: string, protocol: string, remote_address: string},
 * }} Actor
 */

/**
 * @typedef {{node: string, unready: string, replicas: number, changes: string[], nodes: ClusterNode[], shards: Shard[]}} Cluster
 * @typedef {{
 *   name: string, address: string, zone: string, version: string, state: string, problem: string, holds: number, leads: number, lag: number,
 * }} ClusterNode
 * @typedef {{shard: number, leader: string, pinned: string, term: number, groups: string[], replicas: Replica[]}} Shard
 * @typedef {{node: string, role: string, lag: number, copied_bytes: number}} Replica
 */

export {};

/** @typedef {string | {pattern: string}} Flow */

/**
 * @typedef {object} Bridge
 * @property {string} group
 * @property {string} name
 * @property {string} url
 * @property {Flow[]} out
 * @property {Flow[]} in
 * @property {"connecting" | "up" | "down" | "stopped"} state
 * @property {string} backlog
 * @property {number} pending
 * @property {number} oldest
 * @property {number} sent
 * @property {number} received
 * @property {number} refused
 * @property {string} last_error
 * @property {number} last_error_at
 */
