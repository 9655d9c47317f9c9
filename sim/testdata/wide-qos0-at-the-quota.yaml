summary: A QoS 0 message fans out in steps while a slow queue keeps the group at its disk quota
duration: 4s
drain: 5m
groups:
  - quota: {max_disk: 16KiB, max_memory: 256KiB}
    devices:
      - name: sender
        publish:
          - {topic: wide, qos: 0, every: 300ms, size: 2KiB}
      - name: crowd
        count: 38
        subscribe:
          - {topic: wide}
    backends:
      - name: filler
        publish:
          - {queue: work, every: 50ms, burst: 5}
      - name: worker
        subscribe:
          - {queue: work, prefetch: 1, work: 50ms}
