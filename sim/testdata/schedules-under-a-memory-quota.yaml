summary: More scheduled messages fall due at once than a memory quota has room for
duration: 3s
groups:
  - quota: {max_memory: 128KiB}
    backends:
      - name: planner
        publish:
          - {queue: jobs, every: 10ms, size: 5KiB, delay: 2s}
      - name: worker
        subscribe:
          - {queue: jobs, prefetch: 2}
faults:
  - {kind: restart, at: 1900ms, for: 1s}
