summary: Clients come and go while the leader's disk is past its margin, and the others have room
duration: 20s
nodes: 3
shards: 1
groups:
  - devices:
      - {name: lamp, count: 6, keep_alive: 1s, publish: [{topic: "state/{id}", every: 1s}]}
    backends:
      - {name: app, keep_alive: 1s, subscribe: [{topic: "$SYS/presence/#"}, {topic: "state/#"}]}
faults:
  - {kind: full-disk, on: leader, every: 1s, for: 300ms}
  - {kind: kill, on: lamp, every: 500ms, for: 1ms}
