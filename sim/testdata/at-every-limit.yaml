summary: Each group presses against one of its limits
duration: 4s
groups:
  - name: disk
    quota: {max_disk: 16KiB}
    devices:
      - name: lamp
        will: {topic: "status/{id}"}
        publish: [{topic: readings, every: 20ms, size: 400}]
        subscribe: [{topic: status/+}]
    backends:
      - {name: reader, subscribe: [{topic: readings, work: 50ms}]}
  - name: memory
    quota: {max_memory: 256KiB}
    backends:
      - {name: camera, publish: [{topic: frames, every: 20ms, size: 8KiB}]}
      - {name: viewer, clean_session: true, subscribe: [{topic: frames, prefetch: 2, work: 100ms}]}
  - name: connections
    quota: {max_connections: 2}
    backends:
      - {name: rover, keep_alive: 1s, publish: [{queue: steps, every: 1s}]}
  - name: subscriptions
    quota: {max_subscriptions: 2}
    backends:
      - {name: rover, keep_alive: 1s, publish: [{queue: steps, every: 1s}], subscribe: [{queue: steps}]}
  - name: destinations
    quota: {max_destinations: 3}
    backends:
      - {name: till, protocol: openwire, publish: [{queue: orders, spread: 8, every: 50ms}]}
  - name: rate
    quota: {max_message_rate: 10}
    backends:
      - {name: till, publish: [{queue: orders, every: 25ms}]}
  - name: policy
    policies: [{queue: orders, max_count: 5, when_full: drop-oldest}]
    backends:
      - {name: till, publish: [{queue: orders, every: 50ms}]}
      - {name: worker, subscribe: [{queue: orders, prefetch: 1, work: 200ms}]}
faults:
  - {kind: handover, on: rover, every: 400ms}
