summary: Database changes pass through ordered, transacted queue consumers that keep dying
duration: 1m
groups:
  - name: warehouse
    devices:
      - name: table
        count: 4
        keep_alive: 4s
        publish:
          - {queue: changes, every: 2s, burst: 4, size: 300}
    backends:
      - name: transformer
        count: 3
        keep_alive: 4s
        subscribe:
          - {queue: changes, order: grouped, transaction: 5, forward: rows, work: 1ms to 60ms, prefetch: 20}
      - name: loader
        count: 2
        keep_alive: 4s
        subscribe:
          - {queue: rows, order: exclusive, transaction: 10, work: 1ms to 20ms, prefetch: 20}
faults:
  - {kind: kill, on: [transformer, loader], every: 12s, for: 100ms to 3s}
  - {kind: cut, every: 10s}
  - {kind: half-open, on: [transformer, loader], every: 1m}
  - {kind: tunnel, on: [transformer, loader], every: 1m, for: 1s to 12s}
  - {kind: slow-disk, every: 20s, for: 5s, by: 5ms to 100ms}
  - {kind: power-cut, every: 1m, for: 1s}
