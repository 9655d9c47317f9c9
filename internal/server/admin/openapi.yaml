openapi: 3.0.3
info:
  title: ActorMQ operator API
  version: "1"
  description: |
    The API behind the console and the commands.

    Times are milliseconds since the epoch, with 0 for never or unknown. Names of queues, topics and clients
    may hold any character, so they travel in the query or the body and never in the path.
    A queue or a durable subscriber has an *address*: `queue://NAME`, `temp-queue://NAME`,
    `subscription://NAME` or `session://CLIENT-ID`. A bare name stands for a queue.
    A topic is `topic://NAME`, or `mqtt://TOPIC` in MQTT's form. STOMP's `/queue/NAME` and `/topic/NAME` are read too.
    A name that looks like a slip is refused with the cause, unless it exists already: one with a space
    at either end, a comma, or an unknown or second prefix.

    A read-only operator may use GET alone, and not that of `/api/message`. An operator that is bound to a group sees no other.
    Every node of a cluster answers for all of it, except in `/metrics`, `/api/v1/cluster` and the probes.
    Later releases may add routes, fields and values of an enumeration.
security: [{basic: []}, {session: []}]
paths:
  /livez:
    get:
      summary: The process is alive
      description: While the broker recovers, every other route answers 503.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /healthz:
    get:
      summary: The broker has recovered and is listening
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /readyz:
    get:
      summary: The broker has recovered and is listening, and every group is running
      description: A 503 names the groups that are not running, and why, to an operator who sees them. A node of a cluster that cannot serve every group says why.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /syncz:
    get:
      summary: A node of a cluster can serve, and has caught up since it started
      description: A rolling update waits on this. A group that is not running does not fail it. On a single node it is as /healthz.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /metrics:
    get:
      summary: Prometheus metrics of the groups that the operator sees
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Error"}
  /debug/actors:
    get: &actors
      summary: The actor tree
      description: It asks no actor, so it answers while one is stuck. For an operator bound to a group it starts at that group. In a cluster, actors outside `/groups` are under `/nodes/NAME`.
      parameters:
        - {name: path, in: query, description: The subtree's root., schema: {type: string}}
        - {name: search, in: query, description: "Keeps the actors whose path holds this, and their ancestors.", schema: {type: string}}
        - {name: depth, in: query, description: Levels below the path; 0 for all., schema: {type: integer, minimum: 0}}
        - {name: offset, in: query, description: Into the children of the path., schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, description: Children per level., schema: {type: integer, minimum: 1, maximum: 1000, default: 200}}
        - {name: format, in: query, schema: {type: string, enum: [json, text]}}
        - $ref: "#/components/parameters/groups"
      responses:
        "200":
          description: The subtree.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Actor"}}
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /debug/actors/crash:
    post:
      summary: Make an actor panic
      description: Exists only under `--debug-faults`, for admins of the whole broker.
      parameters:
        - {name: path, in: query, required: true, schema: {type: string}}
        - name: under
          in: query
          description: With the path of a group, `lock` panics it under its lock, in the middle of a change.
          schema: {type: string, enum: [lock]}
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/actors:
    get: *actors
  /api/v1/openapi.yaml:
    get:
      summary: This file
      responses:
        "200": {description: This file., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/reload:
    post:
      summary: Have the broker, or every node of a cluster, read its own configuration again
      description: For admins of the whole broker. A node whose files have a mistake changes nothing, and does not hold up the others.
      responses:
        "200":
          description: What came of it, on this node and then on each other.
          content:
            application/json:
              schema:
                type: object
                properties:
                  complete: {type: boolean, description: No node has an error.}
                  nodes:
                    type: array
                    items:
                      type: object
                      properties:
                        node: {type: string, description: Empty on a single node.}
                        error: {type: string, description: "Why it has not reloaded, or not answered. Otherwise empty."}
                        need_restart: {type: array, items: {type: string}, description: "Keys that have changed, and take effect only at a restart."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/whoami:
    get:
      summary: Who is asking, and what they may do
      responses:
        "200": {description: The operator., content: {application/json: {schema: {$ref: "#/components/schemas/Operator"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/login:
    get:
      summary: What the log-in page offers beside a password
      security: []
      responses:
        "200":
          description: Empty without an OpenID Connect provider.
          content: {application/json: {schema: {type: object, properties: {oidc_label: {type: string}, oidc_url: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Begin a session
      description: |
        It is for the console; programs send Basic authentication with each request. A request with the header `Actormq-Console`
        gets no challenge with a 401. A read puts off the session's idle timeout only if that header is `active`.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [user, password]
              properties:
                user: {type: string, description: "An admin, or GROUP:USER."}
                password: {type: string}
                console_url: {type: string, description: "The console's address as the browser has it, which gives the cookie its name and path."}
      responses:
        "200": {description: "The operator, and the session's cookie.", content: {application/json: {schema: {$ref: "#/components/schemas/Operator"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/logout:
    post:
      summary: End the session, on every node
      security: []
      responses:
        "204": {description: "It has ended, or there was none."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/oidc/login:
    get:
      summary: Send a browser to the OpenID Connect provider
      security: []
      parameters:
        - {name: page, in: query, description: "The page of the console to end at: what follows `#` in its address.", schema: {type: string}}
      responses:
        "303": {description: "To the provider, or back to the console if that cannot be reached."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/oidc/callback:
    get:
      summary: Take the provider's answer, and begin a session
      security: []
      parameters:
        - {name: state, in: query, schema: {type: string}}
        - {name: code, in: query, schema: {type: string}}
        - {name: error, in: query, schema: {type: string}}
      responses:
        "303": {description: "To the console. After a failure its query has `oidc=denied`, `failed` or `unavailable`."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/audit:
    get:
      summary: Who changed what, and who logged in, the newest first
      description: A group's operator gets its group's entries, without the addresses and errors of the broker's own operators.
      parameters:
        - $ref: "#/components/parameters/groups"
        - {name: kind, in: query, schema: {type: string, enum: [change, session, transfer, refusal]}}
        - {name: result, in: query, schema: {type: string, enum: [done, refused, failed, unknown]}}
        - {name: operator, in: query, description: A login's whole name., schema: {type: string}}
        - {name: search, in: query, description: "Text in the operator, action, target, group, addresses, details or error, in any case.", schema: {type: string}}
        - {name: since, in: query, schema: {type: integer, minimum: 0}}
        - {name: until, in: query, schema: {type: integer, minimum: 0}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
                  next: {type: string, description: Empty on the last page.}
                  total: {type: integer, description: "That match, on all pages."}
                  missing: {type: array, description: The nodes that one without a majority cannot reach., items: {type: object}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/backup:
    get:
      summary: All that the broker or its cluster stores, for `broker restore`
      description: For admins of the whole broker. If it fails part-way, the connection is broken off.
      responses: &backup
        "200":
          description: The backup.
          headers:
            ActorMQ-Estimated-Bytes: {description: "About how long it will be, or 0.", schema: {type: integer}}
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster:
    get:
      summary: The cluster as this node sees it
      description: |
        It asks no other node, so it answers in a minority and before the cluster has formed.
        An operator that is bound to a group sees that group's shard, and the nodes without their addresses and problems.
      responses:
        "200": {description: The nodes and shards., content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/nodes:
    post:
      summary: Add a node, or set a member's address
      description: Like the other changes of a cluster, it is for admins of the whole broker, and can be repeated.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [name, address], properties: {name: {type: string}, address: {type: string, description: "HOST:PORT of its cluster port."}}}
      responses: &accepted
        "202":
          description: The change is stored. It is done once `/api/v1/cluster` has this layout or a later one, and lists no changes.
          content: {application/json: {schema: {type: object, required: [layout], properties: {layout: {type: integer}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/nodes/{node}:
    delete:
      summary: Remove a node once the others hold its shards
      description: A 409 says which shard would lose its majority.
      parameters: &ofNode
        - {name: node, in: path, required: true, schema: {type: string}}
      responses: *accepted
  /api/v1/cluster/nodes/{node}/drain:
    post:
      summary: Have a node hand over what it leads, and its clients, until it restarts
      description: It is done once the node's state is `drained`. A 409 says which shard would have no majority if the node stopped.
      parameters: *ofNode
      responses:
        "204": {description: It has begun.}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: End a drain
      parameters: *ofNode
      responses:
        "204": {description: The node serves again.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/moves:
    post:
      summary: Put a group on another shard or node
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [group]
              properties:
                group: {type: string}
                shard: {type: integer, description: "If left out, the one that the group shares with the fewest others."}
                node: {type: string, description: "It leads the shard whenever it can. If both are left out, the cluster chooses the leader again."}
      responses: *accepted
  /api/v1/cluster/recovery:
    post:
      summary: Go on without a majority that is lost for good
      description: It needs no majority, but all other nodes have to be up. It answers 503 while a shard may still elect a leader by itself.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [lost]
              properties:
                lost: {type: array, items: {type: string}}
                force: {type: boolean, description: "Without it, nothing is changed."}
      responses:
        "200":
          description: The shards that lack what only the lost nodes had confirmed.
          content:
            application/json:
              schema:
                type: object
                properties:
                  layout: {type: integer}
                  shards:
                    type: array
                    items:
                      type: object
                      properties:
                        shard: {type: integer}
                        from: {type: string, description: "The survivor whose copy it goes on with. If this is empty, its groups have lost everything."}
                        groups: {type: array, items: {type: string}, description: Empty if the node has not had a majority since it started.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/overview:
    get:
      summary: Totals, rates and alarms
      parameters: [{$ref: "#/components/parameters/groups"}]
      responses:
        "200": {description: The present state., content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/history:
    get:
      summary: Rates and backlog over the last 15 minutes or more, the oldest first
      description: Points are 2 seconds apart, or more on a very large broker.
      parameters: [{$ref: "#/components/parameters/groups"}]
      responses:
        "200":
          description: The points.
          content:
            application/json:
              schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Point"}}, missing: {$ref: "#/components/schemas/Missing"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/disk:
    get:
      summary: Who holds the disk, the largest first
      description: "`sort` takes name, group, bytes, messages or last_seen."
      parameters: &list
        - $ref: "#/components/parameters/groups"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page of holders.
          content:
            application/json:
              schema:
                type: object
                required: [items, total, live_bytes, store]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Holder"}}
                  total: {type: integer}
                  live_bytes: {type: integer, description: Of all the groups asked about.}
                  missing: {$ref: "#/components/schemas/Missing"}
                  store: {$ref: "#/components/schemas/Store"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups:
    get:
      summary: Groups, with use against quota
      description: "`sort` takes name, connections, pending or bytes."
      parameters: *list
      responses:
        "200":
          description: One page of groups.
          content:
            application/json:
              schema: {type: object, required: [items, total], properties: {total: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Group"}}, missing: {$ref: "#/components/schemas/Missing"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a group
      description: For admins of the whole broker. The body takes `name` and a group's keys of the configuration file, in the same spellings.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
      responses:
        "201": {description: The group., content: {application/json: {schema: {$ref: "#/components/schemas/GroupSettings"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups/{group}:
    get:
      summary: A group's settings
      parameters: &inGroup
        - {name: group, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The group., content: {application/json: {schema: {$ref: "#/components/schemas/GroupSettings"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Change, suspend or resume a group
      description: For admins of the whole broker. A group from the configuration file can only be suspended and resumed.
      parameters: &groupAtVersion
        - {name: group, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/if_version"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
      responses:
        "200": {description: The group., content: {application/json: {schema: {$ref: "#/components/schemas/GroupSettings"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete a group, with its users and messages
      description: For admins of the whole broker.
      parameters: *groupAtVersion
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups/{group}/backup:
    get:
      summary: One group's settings, users and all that it stores, as of one commit
      description: For admins of the whole broker, since it holds password hashes. If it fails part-way, the connection is broken off.
      parameters: *inGroup
      responses: *backup
  /api/v1/groups/{group}/restore:
    post:
      summary: Restore one group, from its own backup or from a whole one
      description: |
        For admins of the whole broker. The group appears, or is replaced, only once all of the backup has been read and found intact.
        It answers 409 if the group exists, 429 if the messages exceed the `max_disk` of the group that they replace, and 507 if the disk is too full.
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
        - {name: from, in: query, description: "The group's name in the backup, if that is another.", schema: {type: string}}
        - {name: replace, in: query, description: "Delete the group that has the name, with its users and all that it stores.", schema: {type: boolean}}
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        "201":
          description: The group is restored.
          content:
            application/json:
              schema:
                type: object
                required: [group, records, bytes, users, suspended]
                properties:
                  group: {type: string}
                  records: {type: integer}
                  bytes: {type: integer}
                  users: {type: integer}
                  suspended: {type: boolean}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups/{group}/import:
    post:
      summary: Store a Mosquitto password file and ACL file for a group
      description: Each replaces what was imported before, and one that is left out stays. All of it is stored, or none. The body may have 32 MiB.
      parameters: *inGroup
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                passwords: {type: string, description: The text of a password file.}
                acl: {type: string, description: The text of an ACL file. An empty one allows nothing.}
                remove_acl: {type: boolean}
      responses:
        "200":
          description: What has changed.
          content:
            application/json:
              schema:
                type: object
                required: [users_added, users_changed, users_removed, acl_rules]
                properties: {users_added: {type: integer}, users_changed: {type: integer}, users_removed: {type: integer}, acl_rules: {type: integer}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups/{group}/users:
    get:
      summary: A group's users, by name
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page of users.
          content:
            application/json:
              schema: {type: object, required: [items, total], properties: {total: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Add a user
      description: The body takes `name`, and any of `password` or `password_hash`, `suspended`, `role`, `roles` and `rules`.
      parameters: *inGroup
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
      responses:
        "201": {description: The user., content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups/{group}/users/{user}:
    get:
      summary: A user
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
        - {name: user, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The user., content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Change, suspend or resume a user
      description: Clients whose login this revokes are disconnected. A user from the configuration can only be suspended and resumed.
      parameters: &userAtVersion
        - {name: group, in: path, required: true, schema: {type: string}}
        - {name: user, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/if_version"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
      responses:
        "200": {description: The user., content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete a user, and disconnect its clients
      parameters: *userAtVersion
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups/{group}/user:
    description: As `/users/{user}`, with the name in the query, where no browser or proxy rewrites its slashes and dots.
    parameters: &namedUser
      - {name: group, in: path, required: true, schema: {type: string}}
      - {name: name, in: query, required: true, schema: {type: string}}
    get:
      summary: A user
      responses: &user
        "200": {description: The user., content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Change, suspend or resume a user
      parameters: [{$ref: "#/components/parameters/if_version"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
      responses: *user
    delete:
      summary: Delete a user, and disconnect its clients
      parameters: [{$ref: "#/components/parameters/if_version"}]
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups/{group}/user/usage:
    get:
      summary: What a user's clients have at the broker
      parameters: *namedUser
      responses:
        "200":
          description: The counts.
          content:
            application/json:
              schema:
                type: object
                required: [connections, offline_sessions, pending]
                properties:
                  connections: {type: integer}
                  offline_sessions: {type: integer, description: "Clients that are away, and have a stored session or a durable subscription."}
                  pending: {type: integer, description: "Messages that wait for its clients, connected or not."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/queues:
    get:
      summary: Queues
      description: "`sort` takes name, group, pending, consumers, enqueued, dequeued, in_flight, dropped, bytes or last_seen."
      parameters: *list
      responses:
        "200": {$ref: "#/components/responses/Backlogs"}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a queue
      parameters: [{$ref: "#/components/parameters/group"}]
      requestBody: {$ref: "#/components/requestBodies/Name"}
      responses:
        "201": {$ref: "#/components/responses/Backlog"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/subscribers:
    get:
      summary: Durable subscribers, shared subscriptions and stored MQTT sessions
      description: "`sort` is as for queues. `search` also looks at the topics subscribed to."
      parameters:
        - $ref: "#/components/parameters/groups"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/state"
      responses:
        "200": {$ref: "#/components/responses/Backlogs"}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a durable subscription, which keeps messages until its client comes for them
      parameters: [{$ref: "#/components/parameters/group"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [client_id, name, topic]
              properties: {client_id: {type: string}, name: {type: string}, topic: {type: string}, selector: {type: string}}
      responses:
        "201": {$ref: "#/components/responses/Backlog"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/backlog:
    parameters: &addressed
      - $ref: "#/components/parameters/group"
      - $ref: "#/components/parameters/address"
    get:
      summary: One queue or durable subscriber, with its consumers
      responses:
        "200": {$ref: "#/components/responses/Backlog"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Pause or resume its deliveries
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [paused], properties: {paused: {type: boolean}}}}}
      responses:
        "200": {$ref: "#/components/responses/Backlog"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete it with its messages
      description: A subscriber that is in use is refused with 409. A queue that has consumers comes back empty.
      parameters:
        - {name: through, in: query, description: "From a count. The answer is 409 if a message has come, or been scheduled for it, since.", schema: {type: string}}
        - {name: scheduled, in: query, description: "What becomes of the messages that are scheduled for a queue. Those that are kept bring it back.", schema: {type: string, enum: [keep, cancel], default: keep}}
      responses:
        "204":
          description: It is deleted.
          headers:
            Scheduled-Messages: {description: "At least this many were kept, and will bring the queue back.", schema: {type: integer}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/bridges:
    get:
      summary: Bridges, with their state, lag and last error
      description: "`sort` takes name, group or pending."
      parameters: *list
      responses:
        "200":
          description: One page of bridges.
          content:
            application/json:
              schema: {type: object, required: [items, total], properties: {total: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Bridge"}}, missing: {$ref: "#/components/schemas/Missing"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics:
    get:
      summary: Topics that were used lately, are subscribed to by name, have a retained message, or were created here
      description: "`sort` takes name, group, pending, consumers, enqueued or dequeued."
      parameters: *list
      responses:
        "200":
          description: One page of topics.
          content:
            application/json:
              schema: {type: object, required: [items, total], properties: {total: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Topic"}}, missing: {$ref: "#/components/schemas/Missing"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a topic, so that it stays listed
      parameters: [{$ref: "#/components/parameters/group"}]
      requestBody: {$ref: "#/components/requestBodies/Name"}
      responses:
        "201": {description: The topic., content: {application/json: {schema: {$ref: "#/components/schemas/Topic"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Forget a topic's counts and its retained message; its subscribers stay
      parameters:
        - $ref: "#/components/parameters/group"
        - {name: name, in: query, required: true, schema: {type: string}}
        - {name: retained_id, in: query, description: "The id of its retained message, or `none`. The answer is 409 if it has another by now.", schema: {type: string}}
      responses:
        "204": {description: It is deleted.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/messages:
    get:
      summary: Browse a queue or a durable subscriber, in the order of delivery
      description: With a selector a page may be short, or empty, before the end.
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/address"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/preview"
        - $ref: "#/components/parameters/selector"
      responses:
        "200": {$ref: "#/components/responses/Messages"}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Send a message
      description: The answer comes once it is on disk. At a limit it is refused with 429, never held.
      parameters: [{$ref: "#/components/parameters/group"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewMessage"}}}
      responses:
        "201":
          description: It was accepted.
          content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: string}, clears_retained: {type: boolean, description: "It was empty and to be retained, so it clears its topic's retained message."}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/messages/count:
    get:
      summary: Count the messages of a queue or a durable subscriber that match
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/address"
        - $ref: "#/components/parameters/selector"
        - {name: origin, in: query, description: Only dead letters that were sent to this destination., schema: {type: string}}
        - $ref: "#/components/parameters/ids"
        - $ref: "#/components/parameters/positions"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/through"
      responses: &count
        "200": {description: One part of the count., content: {application/json: {schema: {$ref: "#/components/schemas/Count"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message:
    get:
      summary: One stored message, with up to 1 MB of its body
      parameters: &positioned
        - $ref: "#/components/parameters/group"
        - {name: address, in: query, required: true, description: "An address, or `topic://NAME` for that topic's retained message.", schema: {type: string}}
        - {name: position, in: query, description: From browsing. Not for a retained message., schema: {type: string}}
        - {name: id, in: query, description: The answer is 404 if the message there has another id., schema: {type: string}}
        - &whole {name: preview, in: query, description: How many bytes of the body to include in JSON., schema: {type: integer, minimum: 0, maximum: 1048576, default: 1048576}}
      responses: &message
        "200": {description: The message., content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/message/body:
    get:
      summary: A stored message's whole body, as a download
      parameters: *positioned
      responses: &download
        "200": {description: The body., content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/messages/purge:
    post:
      summary: Remove every message that is not with a consumer
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/address"
        - $ref: "#/components/parameters/through"
        - {name: limit, in: query, description: At most this many., schema: {type: integer, minimum: 1}}
      responses: &outcome
        "200": {description: What was done; it is on disk., content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/messages/delete:
    post:
      summary: Remove chosen messages
      parameters: *addressed
      requestBody: {$ref: "#/components/requestBodies/Choice"}
      responses: *outcome
  /api/v1/messages/move:
    post:
      summary: Move chosen messages to the queue named by `to`
      description: Each leaves and arrives in one write, and keeps its id.
      parameters: *addressed
      requestBody: {$ref: "#/components/requestBodies/Choice"}
      responses: *outcome
  /api/v1/messages/retry:
    post:
      summary: Send chosen dead letters back to where they failed
      description: A durable subscriber's dead letter goes to that subscriber alone. One whose origin is gone or full stays.
      parameters: *addressed
      requestBody: {$ref: "#/components/requestBodies/Choice"}
      responses: *outcome
  /api/v1/receivers:
    post:
      summary: Consume from a queue or a topic for as long as the response is read
      description: |
        The response is a JSON object a line. The first names the receiver; each later one has a message or, last, an error.
        The next message follows the acknowledgement of the one before. When the connection ends, a
        message that was not acknowledged returns to its queue.
      parameters: [{$ref: "#/components/parameters/group"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [from]
              properties:
                from: {type: string, description: "`queue://NAME`, `topic://NAME` or a queue's bare name; wildcards are allowed."}
                selector: {type: string}
                count: {type: integer, minimum: 0, description: Deliver no more than this; 0 for no limit.}
      responses:
        "200":
          description: The stream.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties: {receiver: {type: string}, tag: {type: integer}, message: {$ref: "#/components/schemas/Message"}, error: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/receivers/{receiver}/ack:
    post:
      summary: Acknowledge a received message
      parameters:
        - {name: receiver, in: path, required: true, schema: {type: string}}
        - {name: tag, in: query, required: true, schema: {type: integer, minimum: 1}}
        - $ref: "#/components/parameters/group"
      responses:
        "204": {description: The acknowledgement is on disk.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/retained:
    get:
      summary: Retained messages, by topic
      description: One that has expired and is still stored is left out, and cleared. So a page may be short, or empty, before the end.
      parameters:
        - $ref: "#/components/parameters/group"
        - {name: all_groups, in: query, description: "Without `group`, list every group that the operator sees, one after another.", schema: {type: boolean}}
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/preview"
      responses:
        "200": {$ref: "#/components/responses/Messages"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Clear a topic's retained message
      parameters:
        - $ref: "#/components/parameters/group"
        - {name: topic, in: query, required: true, schema: {type: string}}
        - {name: id, in: query, description: The answer is 409 if the message there has another id., schema: {type: string}}
      responses:
        "204": {description: It is cleared.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/scheduled:
    get:
      summary: Scheduled messages, by group and then the soonest first
      description: With a filter a page may be short, or empty, before the end.
      parameters:
        - $ref: "#/components/parameters/groups"
        - &destination {name: address, in: query, description: "Only those for this queue or topic, which need not exist.", schema: {type: string}}
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/ids"
        - $ref: "#/components/parameters/positions"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/preview"
      responses:
        "200": {$ref: "#/components/responses/Messages"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/scheduled/count:
    get:
      summary: Count one group's scheduled messages that match
      description: One that repeats counts once, unless it falls due between two parts of the count.
      parameters:
        - $ref: "#/components/parameters/group"
        - *destination
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/ids"
        - $ref: "#/components/parameters/positions"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/through"
      responses: *count
  /api/v1/scheduled/message:
    get:
      summary: One scheduled message, with up to 1 MB of its body
      parameters: &scheduled
        - $ref: "#/components/parameters/group"
        - {name: position, in: query, required: true, description: "From the list. One that repeats is also found by the positions that it had before.", schema: {type: string}}
        - {name: id, in: query, description: The answer is 404 if the message there has another id., schema: {type: string}}
        - *whole
      responses: *message
  /api/v1/scheduled/message/body:
    get:
      summary: A scheduled message's whole body, as a download
      parameters: *scheduled
      responses: *download
  /api/v1/scheduled/cancel:
    post:
      summary: Cancel scheduled messages, with all their repeats
      description: Each is either sent or cancelled. Copies that have been sent stay where they are.
      parameters: [{$ref: "#/components/parameters/group"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give `all`, or any of address, search, selector, positions and ids. A message has to match all that are given.
              properties:
                all: {type: boolean}
                address: {type: string}
                search: {type: string}
                selector: {type: string}
                positions: {type: array, items: {type: string}}
                ids: {type: array, items: {type: string}}
                through: {type: string, description: From a count. Messages that were scheduled after it are left alone.}
      responses: *outcome
  /api/v1/clients:
    get:
      summary: Clients that are connected, have something stored, or have lately left or been refused
      description: "`sort` takes name, group, pending, in_flight, dropped, sent, delivered, reconnects or last_seen. `search` also looks at user and address."
      parameters:
        - $ref: "#/components/parameters/groups"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/state"
      responses:
        "200":
          description: One page of clients, without their subscriptions.
          content:
            application/json:
              schema: {type: object, required: [items, total], properties: {total: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Client"}}, missing: {$ref: "#/components/schemas/Missing"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/refusals:
    get:
      summary: The logins, sends and subscriptions that were refused lately
      description: "`sort` takes name, group, at or count; the latest come first. `search` looks at client, user, address, destination and reason."
      parameters:
        - $ref: "#/components/parameters/groups"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: One page of refusals. A group keeps 4,096, and 8 of one client.
          content:
            application/json:
              schema: {type: object, required: [items, total], properties: {total: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Refusal"}}, missing: {$ref: "#/components/schemas/Missing"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/client:
    get:
      summary: One client, with its subscriptions
      parameters: &client
        - $ref: "#/components/parameters/group"
        - {name: name, in: query, required: true, schema: {type: string}}
      responses:
        "200": {description: The client., content: {application/json: {schema: {$ref: "#/components/schemas/Client"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/client/disconnect:
    post:
      summary: Close a client's connection; what it has stored stays
      parameters: *client
      responses:
        "204": {description: It is being closed.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/trace:
    get:
      summary: What became of messages, the newest first
      description: Give one or more of id, correlation_id, client and destination. A message has to match all that are given.
      parameters:
        - $ref: "#/components/parameters/groups"
        - {name: id, in: query, schema: {type: string}}
        - {name: correlation_id, in: query, schema: {type: string}}
        - {name: client, in: query, description: "It sent the message, was given a copy, or may have expected one.", schema: {type: string}}
        - {name: direction, in: query, description: "With `client`: only what was for it, or only what it sent.", schema: {type: string, enum: [to, from]}}
        - {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
        - {name: destination, in: query, description: "An address, `topic://NAME`, or a bare name or pattern of either kind, in JMS or MQTT form.", schema: {type: string}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The messages.
          content:
            application/json:
              schema:
                type: object
                required: [items, complete]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Story"}}
                  complete: {type: boolean, description: "False if there were more than the limit, a group is not running, or the search of the store ran out of time."}
                  next: {type: string, description: The cursor of the next page; empty at the last.}
                  since: {type: integer, description: "The trace knows all that has happened from this time on, in every group that was asked."}
                  failures_since: {type: integer, description: It knows what went wrong from this time on.}
                  forgotten: {type: boolean, description: "`since` is where its memory ends, and not when the group was loaded."}
                  filters: {type: array, description: The topic filters that `client` has now., items: {$ref: "#/components/schemas/Filter"}}
                  missing: {$ref: "#/components/schemas/Missing"}
        default: {$ref: "#/components/responses/Error"}
  /api/message:
    parameters:
      - &restDestination {name: destination, in: query, description: "`queue://NAME`, `topic://NAME` or a bare name. It wins over the path.", schema: {type: string}}
      - &restType {name: type, in: query, description: What a bare name is., schema: {type: string, enum: [queue, topic], default: topic}}
      - &restClient {name: clientId, in: query, description: Names the client whose topic subscriptions outlast a request., schema: {type: string, maxLength: 256}}
      - $ref: "#/components/parameters/group"
    post: &restSend
      summary: Send a message, as to ActiveMQ's REST servlet
      description: |
        It is open to admins, and to a group's users under their rules. Parameters may be in the query or in a form.
        `JMSCorrelationID`, `JMSReplyTo`, `JMSType`, `JMSXGroupID` and `JMSXGroupSeq` set those headers, and any other becomes a string property.
      parameters:
        - {name: body, in: query, description: "Without it, the request's body is the message's.", schema: {type: string}}
        - {name: JMSDeliveryMode, in: query, description: Any other value means not persistent., schema: {type: string, default: persistent}}
        - {name: JMSPriority, in: query, schema: {type: integer, minimum: 0, maximum: 9, default: 5}}
        - {name: JMSTimeToLive, in: query, description: In milliseconds., schema: {type: integer, minimum: 0}}
        - {name: action, in: query, description: "With `clientId`, it ends that client's subscriptions and sends nothing.", schema: {type: string, enum: [unsubscribe]}}
      requestBody:
        content: {"*/*": {schema: {type: string, maxLength: 1048576}}}
      responses:
        "200":
          description: "`Message sent`. A persistent message is on disk."
          headers: {messageID: {schema: {type: string}}}
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
    get: &restConsume
      summary: Consume one message, as from ActiveMQ's REST servlet
      description: The answer ends only when the acknowledgement is on disk. A browser must use DELETE.
      parameters:
        - {name: readTimeout, in: query, description: How many milliseconds to wait for a message., schema: {type: integer, maximum: 20000, default: 20000}}
        - {name: oneShot, in: query, description: Ends a topic subscription with this request., schema: {type: boolean}}
        - {name: xml, in: query, description: Labels the answer as XML., schema: {type: boolean}}
        - {name: json, in: query, description: Labels the answer as JSON., schema: {type: boolean}}
        - {name: selector, in: header, schema: {type: string}}
      responses:
        "200":
          description: The message's body, with a header for each property.
          headers: {id: {schema: {type: string}}, destination: {schema: {type: string}}}
          content: {"*/*": {schema: {}}}
        "204": {description: No message came in time.}
        default: {$ref: "#/components/responses/Error"}
    delete: *restConsume
  /api/message/{name}:
    parameters:
      - {name: name, in: path, required: true, description: "The destination, in which `/` stands for `.`.", schema: {type: string}}
      - *restDestination
      - *restType
      - *restClient
      - $ref: "#/components/parameters/group"
    post: *restSend
    get: *restConsume
    delete: *restConsume
  /api/jolokia:
    get: &jolokiaGet
      summary: Jolokia's read, search, list or version, of ActiveMQ's beans
      parameters:
        - {name: p, in: query, description: Takes the place of the path., schema: {type: string}}
        - $ref: "#/components/parameters/group"
      responses: &jolokiaAnswers
        "200":
          description: Jolokia's answer, or a list of them for a list of requests. Each has a `status` of its own, and a `value` or an `error`.
          content: {application/json: {schema: {oneOf: [{type: object, required: [request, status]}, {type: array, items: {type: object, required: [request, status]}}]}}}
        default: {$ref: "#/components/responses/Error"}
    post: &jolokiaPost
      summary: The same by POST, which a read-only operator may use too
      parameters:
        - $ref: "#/components/parameters/group"
      requestBody:
        required: true
        description: A request with `type` and any of `mbean`, `attribute`, `path` and `config`; or a list of up to 1,000.
        content: {application/json: {schema: {oneOf: [{type: object}, {type: array, maxItems: 1000, items: {type: object}}]}}}
      responses: *jolokiaAnswers
  /api/jolokia/{path}:
    parameters:
      - {name: path, in: path, required: true, description: "Such as `read/BEAN/ATTRIBUTE` or `search/PATTERN`. A POST ignores it.", schema: {type: string}}
    get: *jolokiaGet
    post: *jolokiaPost

components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    session: {type: apiKey, in: cookie, name: actormq_session_ID, description: "Set by a log-in. ID is a hash of the console's address."}
  parameters:
    group: {name: group, in: query, description: "Without it, the operator's own group, or `default`.", schema: {type: string}}
    groups: {name: group, in: query, description: "Without it, every group that the operator sees.", schema: {type: string}}
    address: {name: address, in: query, required: true, description: The address of a queue or a durable subscriber., schema: {type: string}}
    search: {name: search, in: query, description: "Keeps the names that hold this text, in any case. A topic matches in JMS or MQTT form.", schema: {type: string}}
    sort: {name: sort, in: query, description: "A field; with `-` in front, the largest comes first.", schema: {type: string}}
    if_version: {name: if_version, in: query, description: "The `version` that was read. If it has changed since, the answer is 412 and nothing is done.", schema: {type: string}}
    offset: {name: offset, in: query, schema: {type: integer, minimum: 0}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    cursor: {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
    preview: {name: preview, in: query, description: How many bytes of each body to include., schema: {type: integer, minimum: 0, maximum: 1048576, default: 256}}
    selector: {name: selector, in: query, description: A JMS selector., schema: {type: string}}
    ids: {name: id, in: query, description: Only the messages with these ids., schema: {type: array, items: {type: string}}}
    positions: {name: position, in: query, description: Only the messages at these positions., schema: {type: array, items: {type: string}}}
    through: {name: through, in: query, description: From a count. Messages that came after it are left out., schema: {type: string}}
    state: {name: state, in: query, description: "`dead-letters` is for queues alone.", schema: {type: string, enum: [online, offline, dead-letters]}}
  requestBodies:
    Name:
      required: true
      content: {application/json: {schema: {type: object, required: [name], properties: {name: {type: string}}}}}
    Choice:
      required: true
      content:
        application/json:
          schema:
            type: object
            description: Give `all`, or any of positions, ids, selector and origin. A message has to match all that are given.
            properties:
              all: {type: boolean}
              positions: {type: array, items: {type: string}}
              ids: {type: array, items: {type: string}}
              selector: {type: string}
              origin: {type: string, description: Only dead letters that were sent to this destination.}
              limit: {type: integer, minimum: 0, description: At most this many; 0 for no limit.}
              through: {type: string, description: From a count. Messages that came after it are left alone.}
              to: {type: string, description: "For a move, the queue."}
  responses:
    Text: {description: Plain text., content: {text/plain: {schema: {type: string}}}}
    Error:
      description: 400 bad request, 401 log in, 403 not allowed, 404 not found, 409 exists or in use, 412 changed since it was read, 429 at a limit, 503 try again, 504 a change that may or may not have been made.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}
              mistake:
                type: object
                description: The one place in a group's or a user's settings that they were refused for.
                properties:
                  path: {type: array, items: {type: string}, description: "Keys, and positions in lists counted from 1."}
                  problem: {type: string}
    Backlog: {description: The queue or subscriber., content: {application/json: {schema: {$ref: "#/components/schemas/Backlog"}}}}
    Backlogs:
      description: One page, without `attached`.
      content:
        application/json:
          schema: {type: object, required: [items, total], properties: {total: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Backlog"}}, missing: {$ref: "#/components/schemas/Missing"}}}
    Messages:
      description: One page of messages.
      content:
        application/json:
          schema:
            type: object
            required: [items, next, total]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Message"}}
              next: {type: string, description: The cursor of the next page; empty at the end.}
              total: {type: integer, description: How many there are before any filter.}
              stopped_after: {type: integer, description: "The search read this many and stopped, with the page not yet full. `next` goes on from there."}
              hint: {type: string, description: What the selector was most likely meant to be.}
              missing: {$ref: "#/components/schemas/Missing"}
  schemas:
    Operator:
      type: object
      properties:
        name: {type: string, description: Empty while the port is open.}
        role: {type: string}
        may_change: {type: boolean}
        group: {type: string, description: The only group that it sees; empty for the whole broker.}
        debug_faults: {type: boolean, description: It may crash actors.}
        node: {type: string, description: The node of a cluster that answers. Absent on a single node.}
        broker_name: {type: string, description: Absent unless the configuration gives one.}
        login: {type: string, enum: [basic, certificate, password, oidc], description: How it has proved who it is. The last two have a session.}
        session_ends: {type: integer, description: When its session ends if it is left alone.}
    AuditEntry:
      type: object
      properties:
        id: {type: string}
        at: {type: integer}
        last_at: {type: integer}
        count: {type: integer, description: "Repeats of a refusal, a failure or a transfer are counted in one entry for up to a minute."}
        kind: {type: string, enum: [change, session, transfer, refusal]}
        operator: {type: string, description: "Empty for a signal, for a name that is no login, and while the port is open."}
        role: {type: string}
        operator_group: {type: string, description: The group that the operator is bound to.}
        login: {type: string, enum: [basic, certificate, password, oidc]}
        via: {type: string, enum: [console, command, api, jolokia, signal], description: As the request says of itself.}
        address: {type: string}
        forwarded_for: {type: string, description: "The request's X-Forwarded-For, unchecked."}
        node: {type: string, description: That carried it out or refused it.}
        group: {type: string, description: Empty for the whole broker.}
        group_id: {type: integer, description: Tells a group from an earlier one of its name.}
        action: {type: string, description: For people.}
        route: {type: string, description: The method and the path's pattern.}
        target: {type: string}
        details: {type: array, description: "What was asked for, and what changed, for people.", items: {type: string}}
        result: {type: string, enum: [done, refused, failed, unknown]}
        error: {type: string}
    Overview:
      type: object
      properties:
        version: {type: string}
        started: {type: integer}
        now: {type: integer, description: "The broker's clock, to work out ages by."}
        groups: {type: integer}
        totals: {$ref: "#/components/schemas/Totals"}
        in_per_second: {type: number}
        out_per_second: {type: number}
        store: {$ref: "#/components/schemas/Store"}
        alarms: {type: array, description: "The gravest first, and at most 100.", items: {$ref: "#/components/schemas/Alarm"}}
        alarm_count: {type: integer}
        cluster:
          type: object
          description: Absent on a single node.
          properties:
            node: {type: string, description: "The one that answers, whose `version`, `started` and `now` these are."}
            nodes: {type: integer}
            up: {type: integer}
        missing: {$ref: "#/components/schemas/Missing"}
    Missing:
      type: array
      description: What an answer that was gathered from a cluster's nodes leaves out. Absent if it is whole, and on a single node.
      items:
        type: object
        required: [reason]
        properties:
          group: {type: string, description: A group that no node could answer for.}
          node: {type: string, description: Or a node whose own disk and actors are not shown.}
          reason: {type: string}
    Cluster:
      type: object
      properties:
        node: {type: string, description: "The one that answers. Empty on a single node, which has no nodes and no shards."}
        cluster: {type: string, description: The cluster's id. Empty until it has formed.}
        unready: {type: string, description: "Why this node cannot serve every group, or empty."}
        layout: {type: integer, description: "It rises with each change of the nodes, or of what is where."}
        format: {type: integer, description: The latest stored format that every node can read.}
        replicas: {type: integer, description: How many nodes hold each shard.}
        changes: {type: array, items: {type: string}, description: "What is still being carried out, in words."}
        moving: {type: string, description: "The group that is being copied to another shard, if any."}
        nodes:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              address: {type: string}
              zone: {type: string}
              version: {type: string, description: "Of its release, if it has been heard from."}
              state: {type: string, enum: [up, down, forming, catching up, full, draining, drained, removing, stopping]}
              problem: {type: string, description: Why it is down.}
              refuses: {type: boolean, description: "Something answers at its address, and cannot be linked to."}
              holds: {type: integer, description: "Shards in which it votes, or is about to."}
              leads: {type: integer, description: Shards.}
              lag: {type: integer, description: "Committed entries that it has yet to apply, in all shards."}
        shards:
          type: array
          description: Shard 0 holds the groups and users.
          items:
            type: object
            properties:
              shard: {type: integer}
              leader: {type: string, description: Empty if none is known.}
              pinned: {type: string, description: "The node that an operator chose to lead it, or empty."}
              term: {type: integer}
              commit: {type: integer}
              groups: {type: array, items: {type: string}}
              replicas:
                type: array
                items:
                  type: object
                  properties:
                    node: {type: string}
                    role: {type: string, enum: [leader, follower, reader, learner, lagging, copying, waiting, leaving, loading, down]}
                    copied_bytes: {type: integer, description: "How far its copy has come, while it makes one."}
                    applied: {type: integer}
                    lag: {type: integer}
    Totals:
      type: object
      properties:
        connections: {type: integer}
        queues: {type: integer}
        topics: {type: integer, description: Those used lately or created here.}
        subscribers: {type: integer}
        consumers: {type: integer}
        retained: {type: integer}
        retained_bytes: {type: integer}
        scheduled: {type: integer}
        scheduled_bytes: {type: integer}
        prepared_transactions: {type: integer}
        held_producers: {type: integer, description: Waiting at a limit.}
        pending: {type: integer}
        in_flight: {type: integer}
        retrying: {type: integer}
        dead_letters: {type: integer, description: Pending in dead-letter queues.}
        live_bytes: {type: integer}
        messages_in: {type: integer, description: "Those that were accepted. Since the group was last loaded, like the next four."}
        messages_out: {type: integer}
        bytes_in: {type: integer}
        bytes_out: {type: integer}
        logins: {type: integer}
        removed: {type: object, description: "Messages ever removed by a rule, by reason.", additionalProperties: {type: integer}}
    Store:
      type: object
      nullable: true
      description: The data folder. Null for an operator that is bound to a group.
      properties:
        allocated_bytes: {type: integer}
        apparent_bytes: {type: integer}
        free_bytes: {type: integer}
        total_bytes: {type: integer, description: Of the file system.}
        node: {type: string, description: "In a cluster, the node whose folder this is: the one nearest to its limit."}
        free_inodes: {type: integer}
        usage: {type: number, description: The share of the nearest limit. At 1 new messages are kept out.}
        state: {type: string, enum: [ok, warning, critical, full]}
        damage: {type: string, description: Empty unless damage was found.}
    Alarm:
      type: object
      properties:
        level: {type: string, enum: [info, warning, critical]}
        kind: {type: string, enum: [disk, damage, group-down, quota, producers-held, scheduled-held, bridge-down, backlog-growing, no-consumer, stuck-consumer, dead-letters, paused, slow-client, flapping-client, node-down, no-majority, shard-no-majority, node-behind, elections, few-nodes, mixed-versions, stale-peers, nodes-differ]}
        text: {type: string, description: "The cause, for people."}
        cure: {type: string, description: What to do about it.}
        link: {type: string, description: "The console's page for that, as in `#/disk`."}
        hold: {$ref: "#/components/schemas/Hold"}
        group: {type: string}
        address: {type: string, description: "The queue or subscriber that it is about, if any."}
        client: {type: string, description: "The client that it is about, if any."}
        node: {type: string, description: "The node of a cluster that it is about, or absent."}
    Hold:
      type: object
      description: One limit, and who waits at it.
      properties:
        group: {type: string}
        scope: {type: string, enum: [queue, group, client, disk], description: Whose limit it is. A subscriber's counts as a queue's.}
        limit: {type: string, enum: [max_count, max_bytes, max_age, max_disk, max_message_rate, max_byte_rate, disk], description: Its key in the configuration.}
        address: {type: string, description: "The queue or subscriber that is full, if any."}
        policy: {type: string, description: "The one that sets its limit, as in `queue: orders.>`."}
        unit: {type: string, enum: [messages, bytes, ms, messages/s, bytes/s, percent]}
        max: {type: integer, description: "0 for a disk that the operator may not see, or that is another node's."}
        used: {type: integer}
        since: {type: integer, description: When the longest wait began; 0 for a client's own rate.}
        producers: {type: integer}
        scheduled: {type: integer, description: Destinations whose scheduled messages are due and wait.}
        waiting:
          type: array
          description: "The longest waits: at most 20, or 3 in an alarm."
          items:
            type: object
            properties:
              kind: {type: string, enum: [send, transaction, scheduled]}
              client: {type: string, description: Empty for the broker's own.}
              destination: {type: string, description: Empty for a transaction that sends to several.}
              since: {type: integer}
        text: {type: string, description: As in an alarm.}
        cure: {type: string}
        link: {type: string}
    Point:
      type: object
      properties:
        at: {type: integer}
        in_per_second: {type: number}
        out_per_second: {type: number}
        pending: {type: integer}
        live_bytes: {type: integer}
        connections: {type: integer}
    Holder:
      type: object
      properties:
        group: {type: string}
        kind: {type: string, enum: [queue, temp-queue, durable, shared, session, overflow, retained, scheduled]}
        name: {type: string}
        address: {type: string, description: Empty for retained and scheduled messages.}
        messages: {type: integer}
        bytes: {type: integer, description: A body that several subscribers share counts for each.}
        oldest: {type: integer, description: When its oldest message arrived.}
        consumers: {type: integer}
        last_seen: {type: integer, description: "When it last had a consumer, or was made."}
    Use:
      type: object
      properties:
        used: {type: integer}
        limit: {type: integer, description: 0 for none.}
    Group:
      type: object
      properties:
        name: {type: string}
        origin: {type: string, enum: [api, file, removed]}
        suspended: {type: boolean}
        suspended_by: {$ref: "#/components/schemas/Suspension"}
        users: {type: integer}
        outage: {type: string, description: "Why it is not running, and so has no figures; empty while it runs."}
        totals: {$ref: "#/components/schemas/Totals"}
        quota:
          type: object
          properties:
            connections: {$ref: "#/components/schemas/Use"}
            destinations: {$ref: "#/components/schemas/Use"}
            subscriptions: {$ref: "#/components/schemas/Use"}
            disk_bytes: {$ref: "#/components/schemas/Use"}
            memory_bytes: {$ref: "#/components/schemas/Use"}
            messages_per_second: {$ref: "#/components/schemas/Use"}
            bytes_per_second: {$ref: "#/components/schemas/Use"}
    Suspension:
      type: string
      enum: [operator, restore, file, removal]
      description: |
        Why it is suspended: an operator did it, it was restored without the rules that a file gave it, the file says so,
        or the file no longer declares it. Only the first two can be resumed through the API.
    Settings:
      type: object
      description: Keys of the configuration file. Those left out stay as they are, null restores a default, and a list is replaced whole.
      additionalProperties: true
    GroupSettings:
      type: object
      properties:
        name: {type: string}
        origin: {type: string, enum: [api, file, removed], description: "Where it is defined; `removed` is a group that has left the file."}
        version: {type: string, description: "For `if_version`. It changes with any setting or secret, and tells nothing of a secret."}
        suspended_by: {$ref: "#/components/schemas/Suspension"}
        file_keys: {type: array, items: {type: string}, description: "Keys that the file sets although the origin is `api`: `allow_anonymous`, `acl_file`."}
        warnings: {type: array, items: {type: string}, description: "Values that are valid, and probably mistakes. Only admins of the whole broker get them."}
        limits: {type: object, additionalProperties: true}
        user_count: {type: integer}
        acl_rules: {type: integer, description: "The rules in its ACL file, if it has one."}
        suspended: {type: boolean}
        allow_anonymous: {type: boolean}
        allow_unlisted_certificates: {type: boolean}
        jwt: {type: object, additionalProperties: true}
        http_auth: {type: object, additionalProperties: true}
        ldap: {type: object, additionalProperties: true}
        require_tls: {type: boolean}
        prefer_certificates: {type: boolean}
        require_own_listener: {type: boolean}
        quota: {type: object, additionalProperties: {type: integer}, description: Sizes are in bytes.}
        when_full: {type: string, enum: [hold, refuse]}
        duplicate_window: {type: integer}
        slow_subscriber_buffer: {type: integer}
        policies: {type: array, items: {type: object, additionalProperties: true}}
        hold_timeout: {type: string}
        default_ttl: {type: string}
        max_ttl: {type: string}
        destinations: {type: array, items: {type: string}}
        subscribers: {type: array, items: {type: object, additionalProperties: true}}
        routes: {type: array, items: {type: object, additionalProperties: true}}
        bridges: {type: array, items: {type: object, additionalProperties: true}, description: "Secrets are shown as `********`, which in a patch keeps them."}
        virtual_topics: {type: array, items: {type: object, additionalProperties: true}}
        use_virtual_topics: {type: boolean}
        statistics: {type: boolean}
        rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        anonymous_rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        roles:
          type: object
          description: The rules of each role, by its name. A patch replaces the roles that it names, and removes those that it sets to null.
          additionalProperties: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        anonymous_roles: {type: array, items: {type: string}}
        deny_by_default: {type: boolean, description: "What no rule allows is refused, temporary destinations too."}
        on_denied: {type: string, enum: [drop, disconnect], description: "If it is absent, disconnect."}
        set_user_id: {type: boolean}
    User:
      type: object
      properties:
        group: {type: string}
        name: {type: string}
        origin: {type: string, enum: [api, file]}
        version: {type: string, description: For `if_version`.}
        suspended_by: {$ref: "#/components/schemas/Suspension"}
        warnings: {type: array, items: {type: string}, description: "Values that are valid, and probably mistakes."}
        has_password: {type: boolean}
        suspended: {type: boolean}
        role: {type: string, enum: [admin, read-only], description: Over its own group.}
        roles: {type: array, items: {type: string}, description: "Names among its group's `roles`."}
        certificate: {type: string, description: "The subject that its client certificate must have, or `none`."}
        rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
    Rule:
      type: object
      description: It has allow or deny, and one of queue, topic, mqtt and temporary.
      properties:
        allow: &rights {type: array, items: {type: string, enum: [read, write, create, all]}}
        deny: *rights
        queue: {type: string}
        topic: {type: string}
        mqtt: {type: string}
        temporary: {type: boolean}
    Backlog:
      type: object
      description: A queue or a durable subscriber. Its counts last through restarts.
      properties:
        group: {type: string}
        kind: {type: string, enum: [queue, temp-queue, durable, shared, session, overflow]}
        name: {type: string}
        address: {type: string}
        pending: {type: integer, description: "Stored, those in flight included."}
        consumers: {type: integer}
        enqueued: {type: integer}
        dequeued: {type: integer, description: "Left it for any reason, as in ActiveMQ: enqueued less pending."}
        in_flight: {type: integer, description: "With a consumer, in a transaction or waiting for a retry."}
        retrying: {type: integer, description: "Of those in flight, the ones that were given back and wait out the delay before a retry."}
        removed: {type: integer, description: "Moved, purged, deleted, dropped or expired without a dead letter. With `acknowledged` and `dead_lettered` it makes `dequeued`."}
        why_kept: {type: string, description: "Why deleting it would fail, or only make it anew; empty if it can be deleted."}
        acknowledged: {type: integer}
        expired: {type: integer}
        dropped: {type: integer}
        dead_lettered: {type: integer}
        bytes: {type: integer}
        oldest: {type: integer, description: When its oldest message arrived.}
        last_seen: {type: integer, description: "When it last had a consumer, or was made."}
        paused: {type: boolean}
        dead_letter_queue: {type: boolean}
        client: {type: string, description: A subscriber's client id; empty if it belongs to none.}
        subscription: {type: string, description: The name that a subscriber's client knows it by.}
        filters: {type: array, description: "A subscriber's topics, at most 1,000.", items: {$ref: "#/components/schemas/Filter"}}
        holds: {type: array, description: "Its limit, if that holds someone, and any other at which sends to it wait. Not in lists.", items: {$ref: "#/components/schemas/Hold"}}
        limits:
          type: object
          description: Those in force; 0 for none. Not in lists.
          properties:
            policy: {type: string, description: "The one that applies, as in `queue: orders.>`; empty if none does."}
            max_count: {type: integer}
            max_bytes: {type: integer}
            max_age_ms: {type: integer}
            when_full: {type: string, enum: [hold, refuse, drop-oldest, dead-letter, drop-newest]}
            hold_timeout_ms: {type: integer}
            max_deliveries: {type: integer}
            max_queued_messages: {type: integer, description: "The group's, for a session while it is offline."}
            max_queued_bytes: {type: integer}
            disk_quota: {$ref: "#/components/schemas/Use"}
        attached:
          type: array
          description: "Its consumers, at most 1,000."
          items: {type: object, properties: {client: {type: string}, selector: {type: string}, prefetch: {type: integer}, in_flight: {type: integer}}}
    Filter:
      type: object
      properties:
        destination: {type: string, description: "In JMS form, as in `topic://a.*.c`."}
        mqtt: {type: string, description: The filter as an MQTT client wrote it; empty for other protocols.}
        selector: {type: string}
        qos: {type: integer}
    Bridge:
      type: object
      description: Its counts are since the node that runs it started it.
      properties:
        group: {type: string}
        name: {type: string, description: "`GROUP/NAME` for what another group's bridge brings in from this one."}
        url: {type: string}
        kind: {type: string, enum: [mqtt, openwire, http, group]}
        out: {type: array, items: {}, description: As in the configuration.}
        in: {type: array, items: {}}
        state: {type: string, enum: [connecting, up, down, stopped]}
        since: {type: integer}
        backlog: {type: string, description: The address of the subscriber in which its topics' messages wait.}
        pending: {type: integer, description: "Waiting there and in its queues, or in flight."}
        oldest: {type: integer, description: "When the oldest of those came, or 0."}
        in_flight: {type: integer}
        sent: {type: integer}
        received: {type: integer}
        refused: {type: integer, description: "Refused for good, by either side."}
        returned: {type: integer, description: "Not passed on, since they had crossed it before."}
        failures: {type: integer}
        last_error: {type: string}
        last_error_at: {type: integer}
    Topic:
      type: object
      properties:
        group: {type: string}
        name: {type: string, description: In JMS form.}
        mqtt_name: {type: string}
        pending: {type: integer, description: Waiting for the durable subscribers that take this topic alone.}
        consumers: {type: integer, description: "Subscribers that match, online or not."}
        enqueued: {type: integer, description: Since the broker started.}
        dequeued: {type: integer, description: Copies given to subscribers.}
        deletable: {type: boolean, description: "It has counts or a retained message to forget, and the settings do not declare it."}
        retained: {type: boolean}
    Refusal:
      type: object
      properties: &refusal
        request: {type: string, enum: [login, send, subscription]}
        reason: {type: string, enum: [bad-login, denied, quota, too-large, keep-alive, in-use, not-found, invalid, silent, busy, unavailable]}
        group: {type: string}
        client: {type: string, description: Empty for a login that was refused before it gave a client id.}
        user: {type: string}
        protocol: {type: string}
        listener: {type: string, description: The address that the client connected to.}
        remote_address: {type: string}
        node: {type: string, description: "The node that refused it, if that did not lead the group."}
        destination: {type: string, description: In the client's spelling.}
        cause: {type: string}
        at: {type: integer, description: The latest of those that were alike.}
        first: {type: integer}
        count: {type: integer}
    Client:
      type: object
      properties:
        group: {type: string}
        name: {type: string, description: "The client id or, without one, a name for the connection."}
        online: {type: boolean}
        protocol: {type: string}
        transport: {type: string}
        remote_address: {type: string}
        user: {type: string}
        connected: {type: integer, description: 0 while offline.}
        last_seen: {type: integer}
        pending: {type: integer, description: In its stored session and durable subscriptions.}
        buffered_bytes: {type: integer, description: Topic messages that wait for it in memory.}
        in_flight: {type: integer}
        dropped: {type: integer}
        sent: {type: integer, description: On this connection.}
        delivered: {type: integer, description: On this connection.}
        subscription_count: {type: integer}
        held: {type: boolean, description: "Its sends wait at a limit, or for its rate."}
        hold: {$ref: "#/components/schemas/Hold"}
        paused: {type: array, items: {type: string}, description: "The addresses of its paused backlogs and, except in lists, of the paused queues that it reads."}
        clean_session: {type: boolean, description: "It is connected, and its MQTT session ends with the connection."}
        has_will: {type: boolean, description: It is connected with a will.}
        slow: {type: boolean}
        reconnects: {type: integer, description: Connections that ended in the last minute.}
        flapping: {type: boolean}
        login_expires: {type: integer, description: "When its token ends; absent if its login does not."}
        certificate:
          type: object
          description: The one that it has shown, while it is connected.
          properties:
            common_name: {type: string}
            issuer: {type: string, description: The common name of its authority.}
            serial: {type: string, description: In hexadecimal.}
            expires: {type: integer}
        rival_address: {type: string, description: Of another connection that it lately took the client id from.}
        last_disconnect:
          type: object
          nullable: true
          properties: {at: {type: integer}, reason: {type: string}, remote_address: {type: string}}
        last_refusal: {type: object, nullable: true, properties: *refusal}
        refusals: {type: array, description: "At most 8, the latest first.", items: {$ref: "#/components/schemas/Refusal"}}
        subscriptions:
          type: array
          description: "At most 1,000. Browse an `address` to see the waiting messages."
          items:
            type: object
            properties:
              kind: {type: string, enum: [plain, queue, temp-queue, durable, shared, session, overflow]}
              address: {type: string, description: Empty for a plain topic subscription.}
              filters: {type: array, items: {$ref: "#/components/schemas/Filter"}}
              pending: {type: integer}
              in_flight: {type: integer}
              prefetch: {type: integer}
    Message:
      type: object
      properties:
        id: {type: string}
        group: {type: string, description: Absent for a receiver.}
        position: {type: string, description: "Its place in the queue, the subscriber or the schedule."}
        destination: {type: string}
        timestamp: {type: integer}
        arrived: {type: integer}
        expires: {type: integer}
        persistent: {type: boolean}
        priority: {type: integer}
        qos: {type: integer}
        retained: {type: boolean}
        deliveries: {type: integer, description: How often it went out and came back.}
        delivered_to: {type: string, description: "The client that has it in flight, if the trace still knows."}
        correlation_id: {type: string}
        reply_to: {type: string}
        type: {type: string}
        content_type: {type: string}
        user_id: {type: string}
        group_id: {type: string}
        origin: {type: string, description: Where a dead letter or a virtual topic's copy was sent.}
        failure: {type: string, description: Why it is a dead letter; empty for any other message.}
        failure_summary: {type: string, description: "The same on one short line, with what the consumer threw first."}
        schedule:
          type: object
          description: Only for a scheduled message.
          properties:
            due: {type: integer, description: When it is next sent. A time in the past means that it waits for room.}
            period_ms: {type: integer}
            repeats_left: {type: integer, description: "After the next; -1 for no end. With `cron`, in this round."}
            cron: {type: string}
            times_sent: {type: integer}
        properties:
          type: array
          items: {type: object, properties: {name: {type: string}, type: {type: string}, value: {type: string}}}
        body_kind: {type: string, enum: [bytes, text, map, stream, object, none], description: A map or a stream is shown as JSON.}
        body_bytes: {type: integer}
        body: {type: string}
        body_encoding: {type: string, enum: [utf-8, base64]}
        truncated: {type: boolean}
    NewMessage:
      type: object
      required: [to]
      properties:
        to: {type: string, description: "`queue://NAME`, `topic://NAME`, or a queue's bare name."}
        body: {type: string}
        body_encoding: {type: string, enum: [utf-8, base64, hex], default: utf-8, description: "utf-8 makes a text message, the others a bytes message."}
        persistent: {type: boolean, default: true}
        priority: {type: integer, minimum: 0, maximum: 9, default: 4}
        ttl_ms: {type: integer, minimum: 0}
        retain: {type: boolean}
        correlation_id: {type: string}
        reply_to: {type: string}
        type: {type: string}
        content_type: {type: string}
        group_id: {type: string}
        properties: {type: object, description: "Strings, numbers and booleans.", additionalProperties: true}
    Count:
      type: object
      description: "A long count comes in parts. Ask again with `next` as the cursor and with `through`, and add them up."
      properties:
        count: {type: integer}
        in_flight: {type: integer, description: How many of those a consumer has. It is 0 where there is a filter.}
        looked: {type: integer, description: How many were read for this part.}
        next: {type: string, description: Empty at the end.}
        through: {type: string, description: Give it to an action to keep that away from messages that come later.}
    Outcome:
      type: object
      properties:
        count: {type: integer, description: "Messages removed, moved or retried."}
        in_flight: {type: integer, description: "Chosen, but left because a consumer has them."}
        skipped: {type: integer, description: "Chosen, but left for another reason."}
        why_skipped: {type: string, description: That reason for the first of them.}
    Story:
      type: object
      description: One message or, with no id, several that were removed together.
      properties:
        group: {type: string}
        id: {type: string}
        correlation_id: {type: string}
        destination: {type: string}
        sender: {type: string}
        count: {type: integer}
        at: {type: integer, description: Of its latest event.}
        fates: {type: array, description: "Where each copy stands now, at most 100.", items: {$ref: "#/components/schemas/Event"}}
        events: {type: array, description: "The oldest first, at most 200.", items: {$ref: "#/components/schemas/Event"}}
        other_copies: {type: integer, description: "At least this many are left out of `fates`: they are other clients', or too many."}
        complete: {type: boolean, description: "The trace has seen it arrive, and has forgotten nothing since."}
        missed: {type: boolean, description: "`client` neither sent it, nor is known to have had a copy."}
        cursor: {type: string, description: Continues after this story.}
    Event:
      type: object
      properties:
        at: {type: integer}
        state: {type: string, enum: [sent, refused, duplicate, scheduled, unrouted, waiting, delivered, returned, settled, expired, dropped, dead-lettered, purged, deleted, moved, rolled-back, prepared, routed, unmatched, retained, replaced, unknown]}
        address: {type: string, description: "The queue or subscriber, if any."}
        position: {type: string, description: "There, while the message is stored."}
        client: {type: string}
        reason: {type: string, description: "For a removal, its rule, as in `removed`, or `disconnected`. `filtered` if only selectors or no-local left it unrouted."}
        unconfirmed: {type: boolean, description: "It was settled by going out, as at QoS 0."}
        detail: {type: string, description: In plain words.}
    Actor:
      type: object
      properties:
        path: {type: string}
        kind: {type: string}
        state: {type: string, enum: [idle, busy, restarting, stopped]}
        incarnation: {type: integer, description: From 1; each restart adds one.}
        mailbox: {type: integer}
        busy_ms: {type: integer}
        last_failure: {type: object, nullable: true, properties: {at: {type: string, format: date-time}, reason: {type: string}}}
        node: {type: string, description: The node of a cluster on which it runs. Absent on a single node.}
        client:
          type: object
          description: Whose connection it is. Absent before a login, and on a node that only passes it on.
          properties: {group: {type: string}, name: {type: string}, protocol: {type: string}, remote_address: {type: string}}
        child_count: {type: integer}
        missing: {$ref: "#/components/schemas/Missing"}
        children: {type: array, items: {$ref: "#/components/schemas/Actor"}}
