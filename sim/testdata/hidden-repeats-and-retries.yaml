summary: A failover client hides repeats under a policy that retries what is rejected
duration: 6s
drain: 5m
groups:
  - policies: [{mqtt: "news/#", retry_on_reject: true}]
    backends:
      - name: producer
        publish:
          - {topic: news/a, qos: 0, every: 300ms}
          - {topic: elsewhere, every: 1s}
      - name: reader
        count: 60
        protocol: openwire
        failover: true
        keep_alive: 1s
        subscribe:
          - {topic: "news/#"}
faults:
  - {kind: cut, every: 3s}
  - {kind: tunnel, every: 4s, for: 1ms to 3s}
