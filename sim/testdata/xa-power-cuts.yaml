summary: The power fails around the prepares of a failover client that consumes and forwards
duration: 10s
groups:
  - backends:
      - name: till
        publish:
          - {queue: orders, every: 100ms}
        subscribe:
          - {queue: invoices}
      - name: billing
        xa: true
        failover: true
        keep_alive: 2s
        subscribe:
          - {queue: orders, transaction: 2, forward: invoices}
faults:
  - {kind: power-cut, every: 1s, for: 5ms}
  - {kind: power-cut, during: xa-prepare, every: 1s, for: 5ms}
