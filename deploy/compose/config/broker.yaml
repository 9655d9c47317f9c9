# Every node reads this file. Add groups, users and policies here, and run `broker reload`.
cluster:
  peers: n0=172.28.61.10:7000,n1=172.28.61.11:7000,n2=172.28.61.12:7000

# Only HAProxy may connect to these. The image's plain HTTP port, 8161, stays open for health checks and Prometheus.
listeners:
  - {protocol: mqtt, address: ":1883", proxy_protocol: &haproxy [172.28.61.2]}
  - {protocol: stomp, address: ":61613", proxy_protocol: *haproxy}
  - {protocol: openwire, address: ":61616", proxy_protocol: *haproxy}
  - {protocol: amqp, address: ":5672", proxy_protocol: *haproxy}
  - {protocol: ws, address: ":61614", proxy_protocol: *haproxy}
  - {protocol: http, address: ":8162", proxy_protocol: *haproxy}
