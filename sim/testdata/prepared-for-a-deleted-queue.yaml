summary: A queue is deleted while a prepared branch has a message for it, and the group is loaded again
duration: 10s
groups:
  - backends:
      - name: till
        xa: true
        latency: 20ms to 60ms
        publish:
          - {queue: orders, every: 100ms, transaction: 1}
          - {queue: receipts, every: 1s}
        subscribe:
          - {queue: receipts}
    operator:
      - {action: delete, queue: orders, every: 200ms}
      - {action: suspend, every: 500ms, for: 1ms}
faults:
  - {kind: cut, every: 3s}
