summary: The power fails under clients that have wills
duration: 10s
groups:
  - devices:
      - {name: lamp, count: 3, keep_alive: 2s, will: {topic: "status/{id}"}}
    backends:
      - name: monitor
        protocol: mqtt
        subscribe:
          - {topic: status/+}
faults:
  - {kind: power-cut, every: 3s, for: 100ms}
