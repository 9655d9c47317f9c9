summary: Commits that wait at a full queue fill the memory that its consumer needs for its own transactions
duration: 4s
drain: 10m
groups:
  - quota: {max_memory: 128KiB}
    policies:
      - {queue: work, max_count: 1}
    devices:
      - name: producer
        protocol: openwire
        count: 5
        publish:
          - {queue: work, every: 2s, burst: 12, size: 5KiB, transaction: 6}
      - name: worker
        protocol: openwire
        subscribe:
          - {queue: work, prefetch: 1, transaction: 1, forward: done}
      - name: archive
        protocol: openwire
        subscribe:
          - {queue: done}
