summary: An operator cancels scheduled messages as they fall due and repeat, while the scheduler crashes and the power fails
duration: 5s
groups:
  - backends:
      - name: planner
        publish:
          - {queue: jobs, every: 10ms, delay: 300ms}
          - {queue: reminders, every: 50ms, delay: 200ms, repeat: 3}
          - {queue: untouched, every: 50ms, delay: 300ms}
      - name: worker
        subscribe: [{queue: jobs}, {queue: reminders}, {queue: untouched}]
    operator:
      - {action: cancel, queue: jobs, every: 700ms}
      - {action: cancel, queue: reminders, every: 900ms}
faults:
  - {kind: power-cut, every: 2s, for: 100ms}
  - {kind: actor-crash, on: [scheduler], every: 1s}
