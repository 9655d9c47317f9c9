summary: Late subscribers reject retained messages, and newer ones pass those while they wait for their retry
duration: 3s
groups:
  - devices:
      - name: sensor
        protocol: mqtt5
        publish:
          - {topic: "state/{id}", every: 100ms, retain: true}
      - name: viewer
        protocol: mqtt5
        count: 6
        joins: 500ms to 2s
        subscribe:
          - {topic: "state/#", reject: 50%}
    policies:
      - {mqtt: "state/#", retry_on_reject: true}
