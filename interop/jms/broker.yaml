# What PolicyChecks.java expects. Everything else runs on the defaults.
allow_anonymous: true
policies:
  - {queue: policy-priority.ranked, prioritize: true}
  - {queue: "policy-dying-consumer.>", max_deliveries: 3, dead_letter_queue: "DLQ.{name}"}
  - {queue: "policy-expiry-without-consumer.>", dead_letter_queue: "DLQ.{name}"}
  - {queue: policy-full-queue.q, max_count: 2, when_full: refuse}
groups:
  plant:
    users:
      ann:
        password: correct horse
        rules:
          - {allow: [all], queue: "policy-login.q"}
