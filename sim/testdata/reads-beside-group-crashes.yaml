summary: A group fails just as its janitor is told to read what a deleted queue has left
duration: 4m
groups:
  - backends:
      - name: till
        keep_alive: 60s
        publish:
          - {queue: orders, every: 3s}
        subscribe:
          - {queue: orders}
    operator:
      - {action: delete, queue: orders, every: 3s}
faults:
  - {kind: group-crash, during: deletion, every: 6s}
