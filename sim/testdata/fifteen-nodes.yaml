summary: Fifteen nodes in three zones lose a zone, and then grow, replace a node and move a group
duration: 30s
nodes: 15
zones: 3
shards: 16
groups:
  - name: north
    devices: &devices
      - name: meter
        count: 4
        keep_alive: 3s
        will: {topic: "meters/{id}/status", retain: true}
        publish:
          - {topic: "meters/{id}/reading", qos: 2, every: 1s}
    backends: &backends
      - name: billing
        failover: true
        keep_alive: 3s
        subscribe:
          - {topic: meters/+/reading, qos: 2}
  - {name: south, devices: *devices, backends: *backends}
  - {name: east, devices: *devices, backends: *backends}
  - {name: west, devices: *devices, backends: *backends}
  - {name: harbour, devices: *devices, backends: *backends}
  - {name: airport, devices: *devices, backends: *backends}
  - {name: depot, devices: *devices, backends: *backends}
  - {name: mine, devices: *devices, backends: *backends}
faults:
  - {kind: power-cut, on: n0, at: 3s, for: 8s}
  - {kind: power-cut, on: n3, at: 3s, for: 8s}
  - {kind: power-cut, on: n6, at: 3s, for: 8s}
  - {kind: power-cut, on: n9, at: 3s, for: 8s}
  - {kind: power-cut, on: n12, at: 3s, for: 8s}
  - {kind: add-node, at: 15s}
  - {kind: replace-node, on: leader, at: 19s}
  - {kind: move-group, at: 23s}
  - {kind: drain, on: leader, at: 26s, for: 1s}
