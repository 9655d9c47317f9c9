summary: Members share by topic and by sender, and devices that are mostly away have a bound on their backlog
duration: 6s
groups:
  - name: sticky
    policies: [{mqtt: "up/#", stick_by: topic}, {mqtt: "log/#", stick_by: sender}]
    devices:
      - {name: meter, count: 3, publish: [{topic: "up/{id}", every: 60ms}, {topic: log/all, every: 60ms}]}
    backends:
      - {name: worker, count: 2, keep_alive: 1s, subscribe: [{topic: "up/#", share: team, work: 10ms}, {topic: "log/#", share: team, work: 10ms}]}
  - name: away
    limits: {max_queued_messages: 3}
    devices:
      - {name: lamp, count: 2, keep_alive: 1s, subscribe: [{topic: commands}]}
    backends:
      - {name: panel, publish: [{topic: commands, every: 40ms}]}
faults:
  - {kind: absence, on: lamp, every: 1500ms, for: 700ms}
  - {kind: cut, on: worker, every: 2s}
