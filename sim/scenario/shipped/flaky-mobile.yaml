summary: Phones in tunnels and handovers, cut off at every step of QoS 1 and 2
duration: 3m
groups:
  - name: fleet
    devices:
      - name: phone
        count: 12
        latency: 20ms to 150ms
        publish:
          - {topic: "phones/{id}/position", qos: 1, every: 8s}
        subscribe:
          - {topic: "phones/{id}/commands", qos: 1}
      - name: till
        count: 8
        latency: 20ms to 150ms
        publish:
          - {topic: "tills/{id}/payments", qos: 2, every: 8s}
        subscribe:
          - {topic: "tills/{id}/refunds", qos: 2}
    backends:
      - name: tracker
        protocol: stomp
        publish:
          - {topic: "phones/{phone}/commands", qos: 1, every: 1s}
        subscribe:
          - {topic: "phones/+/position", qos: 1}
      - name: ledger
        protocol: mqtt
        publish:
          - {topic: "tills/{till}/refunds", qos: 2, every: 1s}
        subscribe:
          - {topic: "tills/+/payments", qos: 2}
faults:
  - {kind: tunnel, on: [phone, till], every: 2m, for: 2s to 40s}
  - {kind: handover, on: [phone, till], every: 90s}
  - {kind: half-open, on: [phone, till], every: 4m}
  - {kind: cut, on: [phone, till], every: 25s}
  - {kind: delay, on: [phone, till], every: 2m, for: 5s to 20s, by: 200ms to 3s}
  - {kind: absence, on: [phone, till], every: 10m, for: 40s to 2m}
  - {kind: cut, on: [tracker, ledger], every: 1m}
