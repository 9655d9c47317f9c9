summary: A rejected message is dropped as the oldest while it waits for its retry
duration: 1s
groups:
  - policies:
      - {queue: orders, max_count: 1, when_full: drop-oldest, retry_on_nack: true}
    backends:
      - name: till
        latency: 10us to 100us
        publish:
          - {queue: orders, every: 4ms}
      - name: worker
        latency: 10us to 2ms
        subscribe:
          - {queue: orders, reject: 90%}
