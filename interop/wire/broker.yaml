# What the jms_policy_ checks expect. Every other destination keeps the defaults.
policies:
  - queue: retry.>
    retry_on_nack: true
    retry_delay: 300ms
    max_deliveries: 3
    dead_letter_queue: DLQ.{name}
  - queue: urgent.>
    prioritize: true
