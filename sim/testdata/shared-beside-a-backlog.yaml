summary: A member's own subscription is always behind, and its shared one still has its turns
duration: 10s
groups:
  - backends:
      - name: source
        publish:
          - {topic: own, every: 20ms}
          - {topic: alarm, qos: 2, every: 1s}
        protocol: mqtt
      - name: member
        protocol: mqtt5
        subscribe:
          - {topic: own, prefetch: 2, work: 30ms}
          - {topic: alarm, share: team, qos: 2, prefetch: 2, max_latency: 8s}
