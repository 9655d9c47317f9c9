summary: Lamps keep a retained state and a will, apps join late, and a team of backends shares the readings
duration: 2m
groups:
  - name: homes
    policies:
      - {mqtt: "commands/#", max_count: 5, when_full: drop-oldest}
    devices:
      - name: lamp
        count: 12
        protocol: mqtt5
        session_expiry: 20s
        keep_alive: 5s
        latency: 10ms to 120ms
        will: {topic: "status/{id}", retain: true, delay: 2s}
        publish:
          - {topic: "status/{id}", retain: true, every: 15s}
          - {topic: "readings/{id}", qos: 2, every: 5s}
        subscribe:
          - {topic: "commands/{id}"}
      - name: app
        count: 3
        joins: 20s to 1m
        protocol: mqtt5
        publish:
          - {topic: "commands/{lamp}", expiry: 10s, every: 2s}
        subscribe:
          - {topic: status/+}
    backends:
      - name: ingest
        count: 3
        subscribe:
          - {topic: readings/+, share: team, qos: 2, work: 0 to 50ms}
      - name: monitor
        subscribe:
          - {topic: "$SYS/presence/#"}
    operator:
      - {action: disconnect, on: lamp, every: 20s}
faults:
  - {kind: kill, on: lamp, every: 1m, for: 1s to 40s}
  - {kind: half-open, on: lamp, every: 2m}
  - {kind: cut, every: 40s}
  - {kind: restart, at: 50s, for: 2s}
  - {kind: power-cut, at: 90s, for: 3s}
