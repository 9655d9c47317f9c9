summary: Three nodes serve two groups while leaders die, freeze and are cut off, disks are lost, and all lose power
duration: 45s
nodes: 3
log_size: 16KiB
clock_skew: 200ms
groups:
  - name: fleet
    devices:
      - name: truck
        count: 6
        keep_alive: 3s
        latency: 5ms to 60ms
        will: {topic: "trucks/{id}/status", retain: true}
        publish:
          - {topic: "trucks/{id}/fuel", qos: 2, every: 1s}
    backends:
      - name: dispatch
        protocol: mqtt5
        keep_alive: 3s
        subscribe:
          - {topic: trucks/+/fuel, qos: 2}
          - {topic: trucks/+/status}
  - name: shop
    backends:
      - name: till
        count: 2
        failover: true
        keep_alive: 3s
        publish:
          - {queue: orders, every: 500ms}
          - {queue: reminders, every: 3s, delay: 1s to 5s}
      - name: billing
        xa: true
        failover: true
        keep_alive: 3s
        subscribe:
          - {queue: orders, transaction: 3, forward: invoices}
      - name: ledger
        protocol: amqp
        keep_alive: 3s
        subscribe:
          - {queue: invoices}
      - name: mailer
        keep_alive: 3s
        subscribe:
          - {queue: reminders}
faults:
  - {kind: node-kill, on: leader, at: 3s, for: 4s}
  - {kind: freeze, on: leader, at: 9s, for: 3s}
  - {kind: partition, on: leader, shape: node, at: 14s, for: 3s}
  - {kind: partition, on: leader, shape: inbound, at: 19s, for: 3s}
  - {kind: lost-disk, at: 24s, for: 1s}
  - {kind: power-cut, during: snapshot, at: 24s, for: 500ms}
  - {kind: journal-damage, at: 31s, for: 500ms}
  - {kind: record-damage, at: 35s}
  - {kind: power-cut, on: all, at: 40s, for: 1s}
  - {kind: clock-jump, every: 10s}
