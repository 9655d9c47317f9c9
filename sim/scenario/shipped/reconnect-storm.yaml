summary: A whole fleet loses its network at once and comes back together, three times
duration: 90s
groups:
  - name: fleet
    devices:
      - name: meter
        count: 50
        latency: 10ms to 80ms
        publish:
          - {topic: "meters/{id}/reading", qos: 1, every: 20s}
        subscribe:
          - {topic: "meters/all/tariff", qos: 2}
      - name: display
        count: 10
        clean_session: true
        latency: 10ms to 80ms
        publish:
          - {topic: "displays/{id}/status", qos: 1, every: 20s}
        subscribe:
          - {topic: "meters/all/tariff", qos: 1}
    backends:
      - name: billing
        protocol: mqtt
        publish:
          - {topic: meters/all/tariff, qos: 2, every: 15s}
        subscribe:
          - {topic: meters/+/reading}
          - {topic: "displays/#"}
faults:
  # A mast fails, and the broker is left holding every old socket.
  - {kind: tunnel, on: [meter, display], at: 10s, for: 12s}
  - {kind: handover, on: [meter, display], at: 22s}
  # The load balancer restarts, and again while the fleet is logging in.
  - {kind: kill, at: [40s, 41s to 41.3s], for: 1s}
  # The broker's machine loses power, and comes back with a slow disk.
  - {kind: power-cut, at: 60s to 65s, for: 3s}
  - {kind: slow-disk, at: 60s, for: 20s, by: 20ms to 200ms}
  - {kind: cut, on: meter, every: 2m}
