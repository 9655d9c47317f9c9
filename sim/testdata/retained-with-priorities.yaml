summary: Slow subscribers join while retained messages of every priority change, under a policy that prioritizes
duration: 3s
groups:
  - policies:
      - {mqtt: "state/#", prioritize: true}
    devices:
      - name: app
        count: 3
        protocol: mqtt5
        joins: 1s to 2s
        subscribe:
          - {topic: "state/#", prefetch: 1, work: 20ms}
    backends:
      - name: source
        publish:
          - {topic: state, spread: 10, retain: true, priority: [1, 9], every: 30ms}
