summary: JMS and AMQP backends use XA, failover, schedules and dead letters, on a disk that fills, beside a busy operator
duration: 1m
groups:
  - name: shop
    quota: {max_disk: 1MiB}
    policies:
      - {queue: "orders.>", prioritize: true, max_deliveries: 5, max_count: 50, dead_letter_queue: "DLQ.{name}"}
    backends:
      - name: till
        count: 3
        failover: true
        keep_alive: 5s
        publish:
          - {queue: "orders/{id}", every: 1s, priority: [1, 9], properties: {region: [north, south]}}
          - {queue: reminders, every: 5s, delay: 2s to 10s}
          - {topic: VirtualTopic/sales, every: 2s}
      - name: billing
        count: 2
        xa: true
        failover: true
        keep_alive: 5s
        subscribe:
          - {queue: orders/+, transaction: 3, forward: invoices, reject: 5%, rollback: 5%, work: 0 to 100ms}
      - name: north
        protocol: amqp
        subscribe:
          - {queue: invoices, selector: "region = 'north'"}
          - {queue: Consumer/stats/VirtualTopic/sales}
      - name: south
        subscribe:
          - {queue: invoices, selector: "region = 'south'"}
          - {queue: "reminders,parked"}
    operator:
      - {action: pause, queue: invoices, every: 20s, for: 5s}
      - {action: move, queue: invoices, to: parked, every: 15s}
      - {action: retry, queue: DLQ/orders/till-1, every: 10s}
      - {action: purge, queue: orders/+, at: 40s}
faults:
  - {kind: cut, every: 15s}
  - {kind: full-disk, at: 20s, for: 8s, room: 4KiB}
  - {kind: group-crash, every: 30s}
  - {kind: power-cut, every: 30s, for: 1s}
