# Every kind of setting.
data: /var/lib/actormq
mqtt: 0.0.0.0:1883
amqp: off
origins: [https://app.example.com]

listeners:
  - protocol: mqtt
    address: :8883
    group: acme
    tls: {cert: /etc/mq/cert.pem, key: /etc/mq/key.pem, client_ca: /etc/mq/ca.pem}
  - protocol: ws
    address: 8080
    proxy_protocol: [10.0.0.0/8, 192.0.2.1]

disk:
  min_free: 1.5 GiB

policies:
  - queue: orders.>
    max_deliveries: 5
    retry_delay: 1m 30s

groups:
  acme:
    quota: &small
      max_disk: 10mb
      max_connections: 10_000
    password_file: passwords
    acl_file: acl
    users:
      alice:
        role: read-only
      zoë.b:
        password: 007
        rules:
          - {allow: read, mqtt: "devices/%u/#"}
  globex:
    quota:
      <<: *small
      max_connections: 5
    policies:
      - subscriber: phone-*
        abandon_after: 7d
        when_full: drop-oldest

admins:
  ops: {password: "s3cret: #1"}
