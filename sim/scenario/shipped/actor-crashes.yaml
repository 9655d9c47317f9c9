summary: Actors of every kind panic under traffic, and the power fails in mid-write
duration: 30s
groups:
  - name: fleet
    devices:
      - name: robot
        count: 5
        keep_alive: 1s
        latency: 1ms to 30ms
        publish:
          - {topic: "robots/{id}/state", qos: 1, every: 2s, burst: 2}
          - {topic: "robots/{id}/done", qos: 2, every: 2s}
          - {topic: "robots/{id}/trace", qos: 0, every: 3s}
        subscribe:
          - {topic: "orders/{id}", qos: 2}
          - {topic: notices, qos: 1, work: 0 to 200ms}
    backends:
      - name: planner
        protocol: mqtt
        keep_alive: 1s
        publish:
          - {topic: "orders/{robot}", qos: 2, every: 400ms}
        subscribe:
          - {topic: "robots/#", qos: 2}
      - name: auditor
        keep_alive: 1s
        publish:
          - {topic: notices, every: 3s, size: 2KiB}
          - {queue: jobs, every: 1s, burst: 3}
          - {queue: mail, every: 1s, burst: 2}
        subscribe:
          - {topic: robots/+/done, work: 0 to 100ms}
      - name: worker
        count: 2
        keep_alive: 1s
        subscribe:
          - {queue: jobs, order: exclusive, transaction: 3, forward: results, work: 0 to 100ms, prefetch: 5}
      - name: clerk
        count: 2
        keep_alive: 1s
        subscribe:
          - {queue: results, order: grouped, work: 0 to 50ms}
          - {queue: mail, work: 0 to 100ms, prefetch: 3}
faults:
  - {kind: actor-crash, on: [queue, topic, session, subscription], every: 500ms}
  - {kind: actor-crash, on: [group, connection], every: 3s}
  - {kind: power-cut, every: 10s, for: 100ms to 1s}
  - {kind: slow-disk, every: 8s, for: 3s, by: 5ms to 80ms}
  - {kind: cut, every: 10s}
  - {kind: handover, on: robot, every: 15s}
