summary: QoS 2 messages of a shared subscription expire while the power is off
duration: 10s
groups:
  - devices:
      - name: meter
        protocol: mqtt5
        keep_alive: 2s
        publish:
          - {topic: up, qos: 2, every: 30ms, expiry: 1s}
      - name: member
        protocol: mqtt5
        keep_alive: 2s
        subscribe:
          - {topic: up, qos: 0, share: team}
faults:
  - {kind: power-cut, every: 1s, for: 1200ms}
