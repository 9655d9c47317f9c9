rule_files: [alerts.yml]

scrape_configs:
  - job_name: actormq
    scrape_interval: 15s
    static_configs:
      - targets: [127.0.0.1:8161] # in a cluster, every node
    # Once the broker has admins, give Prometheus one with the role read-only:
    # basic_auth: {username: prometheus, password_file: /etc/prometheus/actormq-password}
