summary: Backlogs deeper than what the broker keeps in memory, read back through crashes
duration: 100s
drain: 10m
groups:
  - devices:
      - name: source
        in_flight: 200
        publish:
          - {topic: small, every: 6s, burst: 300, size: 32}
          - {topic: large, every: 6s, burst: 6, size: 128KiB}
    backends:
      - name: stored
        protocol: mqtt
        subscribe:
          - {topic: "#", work: 0 to 2ms}
      - name: durable
        subscribe:
          - {topic: "#", prefetch: 500, work: 0 to 2ms}
      - name: plain
        protocol: mqtt
        clean_session: true
        subscribe:
          - {topic: large}
faults:
  - {kind: absence, on: [stored, durable], at: 1s to 10s, for: 70s to 80s}
  - {kind: stall, on: plain, at: 1s to 10s, for: 60s}
  - {kind: kill, on: [stored, durable], every: 3s, for: 1ms}
  - {kind: actor-crash, on: [session, subscription, topic, group], every: 2s}
  - {kind: power-cut, at: [70s to 99s, 85s to 99s], for: 100ms}
