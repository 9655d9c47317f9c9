summary: A failover client never hears that a send was refused, and repeats it behind a later one that was accepted
duration: 10s
groups:
  - when_full: refuse
    policies:
      - {queue: orders, max_count: 2, when_full: refuse}
    backends:
      - name: till
        failover: true
        latency: 20ms to 60ms
        publish:
          - {queue: orders, every: 20ms}
      - name: worker
        subscribe:
          - {queue: orders, prefetch: 1, work: 20ms}
faults:
  - {kind: cut, on: till, every: 300ms}
