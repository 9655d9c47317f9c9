summary: Transactions to three subscribers are written in steps, for want of memory, and fill a disk quota
duration: 4s
groups:
  - quota: {max_disk: 14KiB, max_memory: 128KiB}
    backends:
      - name: till
        publish:
          - {topic: sales, every: 300ms, burst: 6, size: 500, transaction: 6}
      - name: reader
        count: 3
        subscribe:
          - {topic: sales, work: 100ms}
