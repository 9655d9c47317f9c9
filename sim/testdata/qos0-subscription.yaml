summary: Stored sessions get persistent messages at QoS 0, while the power keeps failing
duration: 20s
groups:
  - devices:
      - name: peer
        count: 3
        keep_alive: 2s
        publish:
          - {topic: "kept/{id}", qos: 2, every: 300ms}
          - {topic: "fleeting/{id}", qos: 0, every: 300ms}
        subscribe:
          - {topic: "kept/#", qos: 0}
          - {topic: "fleeting/#", qos: 1}
faults:
  - {kind: cut, every: 4s}
  - {kind: power-cut, every: 2s, for: 1ms to 500ms}
