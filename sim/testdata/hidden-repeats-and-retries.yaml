summary: A failover client hides repeats under a policy that retries what is rejected
duration: 6s
drain: 1m
groups:
  - policies: [{queue: work, retry_on_reject: true}]
    backends:
      - name: producer
        publish:
          - {queue: work, every: 100ms}
      - name: worker
        protocol: openwire
        failover: true
        keep_alive: 1s
        subscribe:
          - {queue: work}
faults:
  - {kind: cut, on: worker, every: 500ms}
