summary: Several branches are prepared at once, each with a retained message for a topic of its own
duration: 3s
groups:
  - quota: {max_destinations: 2}
    devices:
      - name: sensor
        protocol: openwire
        count: 8
        xa: true
        latency: 20ms to 30ms
        publish: [{topic: "state/{id}", every: 100ms, transaction: 1, retain: true}]
    backends:
      - name: app
        subscribe: [{topic: "state/#"}]
