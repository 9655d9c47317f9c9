summary: Queues read their backlogs from the disk while their group fails and is opened again
duration: 10s
groups:
  - backends:
      - name: producer
        keep_alive: 2s
        publish:
          - {queue: "work/{id}", spread: 20, every: 200ms, burst: 10}
      - name: worker
        count: 3
        keep_alive: 2s
        subscribe:
          - {queue: "work/#", prefetch: 2, work: 0 to 20ms}
faults:
  - {kind: kill, on: worker, every: 300ms, for: 1ms to 20ms}
  - {kind: group-crash, every: 200ms}
