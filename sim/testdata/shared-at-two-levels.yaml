summary: A shared subscription's message comes back from a member at QoS 1, and goes to one at QoS 2
duration: 10s
groups:
  - devices:
      - name: meter
        publish:
          - {topic: "up/{id}", qos: 2, every: 50ms}
      - name: once
        subscribe:
          - {topic: "up/#", qos: 2, share: team}
      - name: slow
        clean_session: true
        subscribe:
          - {topic: "up/#", share: team, work: 100ms}
faults:
  - {kind: kill, on: slow, every: 1s, for: 10ms}
