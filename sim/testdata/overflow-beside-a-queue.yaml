summary: A plain subscriber that is far behind never blocks a producer at the disk quota
duration: 10s
drain: 5m
groups:
  - quota: {max_disk: 256KiB, max_memory: 128KiB}
    backends:
      - name: sender
        publish:
          - {topic: heavy, every: 500ms, burst: 8, size: 6KiB}
      - name: reader
        clean_session: true
        subscribe:
          - {topic: heavy, prefetch: 1, work: 1s}
      - name: bystander
        publish:
          - {queue: orders, every: 200ms, size: 6KiB}
        subscribe:
          - {queue: orders, max_latency: 1s}
