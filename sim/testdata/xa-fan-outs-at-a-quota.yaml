summary: XA transactions to five subscribers are written in steps, for want of memory, and fill a disk quota
duration: 10s
groups:
  - quota: {max_disk: 30KiB, max_memory: 128KiB}
    backends:
      - name: till
        xa: true
        publish:
          - {topic: sales, every: 300ms, burst: 6, size: 400, transaction: 6}
      - name: reader
        count: 5
        subscribe:
          - {topic: sales, work: 100ms}
faults:
  - {kind: cut, on: till, every: 3s}
