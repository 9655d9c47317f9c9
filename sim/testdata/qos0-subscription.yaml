summary: Stored sessions get persistent messages at QoS 0, while the power keeps failing
duration: 10s
groups:
  - devices:
      - name: peer
        count: 3
        keep_alive: 1s
        publish:
          - {topic: "kept/{id}", qos: 2, every: 150ms}
          - {topic: "fleeting/{id}", qos: 0, every: 300ms}
        subscribe:
          - {topic: "kept/#", qos: 0}
          - {topic: "fleeting/#", qos: 1}
faults:
  - {kind: slow-disk, at: 0, for: 10s, by: 20ms to 100ms}
  - {kind: power-cut, every: 1s, for: 1ms to 100ms}
