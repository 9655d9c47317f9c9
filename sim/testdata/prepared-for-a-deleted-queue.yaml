summary: A queue is deleted while a prepared branch has a message for it, and the group is loaded again
duration: 12s
groups:
  - backends:
      - name: till
        count: 6
        xa: true
        latency: 100ms to 300ms
        publish:
          - {queue: orders, every: 600ms, transaction: 1}
      - name: clerk
        publish:
          - {queue: receipts, every: 1s}
        subscribe:
          - {queue: receipts}
    operator:
      - {action: delete, queue: orders, every: 30ms}
faults:
  - {kind: cut, on: clerk, every: 2s}
