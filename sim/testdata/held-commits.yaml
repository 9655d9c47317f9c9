summary: Ordered consumers are cut off while their commits wait at the group's rate limit
duration: 10s
groups:
  - quota: {max_message_rate: 20}
    devices:
      - name: source
        count: 2
        publish:
          - {queue: in, every: 1s, burst: 8}
    backends:
      - name: worker
        count: 3
        keep_alive: 1s
        subscribe:
          - {queue: in, order: exclusive, transaction: 2, forward: out, work: 0 to 20ms}
      - name: sink
        subscribe:
          - {queue: out, order: exclusive}
faults:
  - {kind: kill, on: worker, every: 500ms, for: 1ms}
