summary: Every kind of client and fault at once, with quotas that hold producers back
duration: 20s
drain: 5m
groups:
  - name: mixed
    quota: {max_message_rate: 60}
    devices:
      - name: stored
        count: 3
        keep_alive: 2s
        latency: 100us to 10ms
        in_flight: 4
        publish:
          - {topic: "up/{id}/a", qos: 2, every: 1s, burst: 3}
          - {topic: "up/{id}/b", qos: 1, every: 1s, size: 3KiB}
          - {topic: "up/{id}/c", qos: 0, every: 1s}
        subscribe:
          - {topic: "down/{id}", qos: 2, work: 0 to 20ms}
          - {topic: "up/+/b", qos: 1}
      - name: clean
        count: 2
        clean_session: true
        keep_alive: 2s
        publish:
          - {topic: "up/{id}/a", qos: 2, every: 1s, burst: 2}
        subscribe:
          - {topic: "up/#", qos: 2}
      - name: browser
        count: 2
        protocol: stomp
        clean_session: true
        keep_alive: 2s
        publish:
          - {topic: "up/{id}/b", every: 2s}
          - {queue: work, qos: 0, every: 2s}
        subscribe:
          - {topic: "up/+/a", prefetch: 2}
          - {topic: "up/+/c", qos: 0}
    backends:
      - name: control
        protocol: mqtt
        keep_alive: 2s
        publish:
          - {topic: "down/{stored}", qos: 2, every: 500ms}
        subscribe:
          - {topic: "up/#", qos: 2}
      - name: feeder
        count: 2
        keep_alive: 2s
        publish:
          - {queue: work, every: 1s, burst: 3}
          - {queue: work, via: {topic: orders}, every: 3s}
        subscribe:
          - {topic: "up/#", prefetch: 3, work: 0 to 10ms}
      - name: worker
        count: 3
        keep_alive: 2s
        subscribe:
          - {queue: work, order: grouped, transaction: 3, forward: done, work: 0 to 20ms, prefetch: 4}
          - {queue: done, order: exclusive, prefetch: 2}
faults:
  - {kind: cut, every: 4s}
  - {kind: handover, every: 10s}
  - {kind: half-open, every: 40s}
  - {kind: tunnel, every: 20s, for: 100ms to 4s}
  - {kind: kill, every: 15s, for: 1ms to 1s}
  - {kind: absence, every: 30s, for: 1ms to 3s}
  - {kind: bad-login, every: 30s}
  - {kind: stall, every: 30s, for: 3s}
  - {kind: actor-crash, every: 300ms}
  - {kind: power-cut, every: 4s, for: 1ms to 1s}
  - {kind: slow-disk, every: 5s, for: 2s, by: 1ms to 200ms}
