# For `promtool test rules`.
rule_files: [alerts.yml]

tests:
  - name: a drain and one lost leader are no cause for these alerts
    interval: 1m
    input_series:
      - {series: 'actormq_cluster_ready{job="actormq", instance="a"}', values: 0x10}
      - {series: 'actormq_cluster_majority{job="actormq", instance="a"}', values: 1x10}
      - {series: 'actormq_cluster_drained{job="actormq", instance="a"}', values: 1x10}
      - {series: 'actormq_cluster_shard_elections_total{job="actormq", instance="a", shard="1"}', values: 4x3 0x6}
      - {series: 'actormq_cluster_shard_elections_total{job="actormq", instance="b", shard="1"}', values: 0x3 1x6}
      - {series: 'actormq_cluster_shard_elections_total{job="actormq", instance="b", shard="2"}', values: 0x3 1x6}
      - {series: 'actormq_cluster_shard_elections_total{job="actormq", instance="b", shard="3"}', values: 0x3 1x6}
      - {series: 'actormq_cluster_node_lag_entries{job="actormq", instance="a", node="c"}', values: 50000x10}
      - {series: 'actormq_cluster_node_up{job="actormq", instance="a", node="c"}', values: 0x10}
      - {series: 'actormq_cluster_node_catching_up{job="actormq", instance="a", node="c"}', values: 0x10}
      - {series: 'actormq_cluster_shard_majority{job="actormq", instance="a", shard="1"}', values: 1x10}
      - {series: 'actormq_cluster_shard_majority{job="actormq", instance="c", shard="1"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: ActorMQNodeNotReady}
      - {eval_time: 10m, alertname: ActorMQRepeatedElections}
      - {eval_time: 10m, alertname: ActorMQNodeLagging}
      - {eval_time: 10m, alertname: ActorMQShardHasNoMajority}

  - name: repeated elections, lag, and a shard that has no majority
    interval: 1m
    input_series:
      - {series: 'actormq_cluster_shard_elections_total{job="actormq", instance="a", shard="1"}', values: 0x2 1x3 2x3}
      - {series: 'actormq_cluster_shard_elections_total{job="actormq", instance="b", shard="1"}', values: 0x4 1x5}
      - {series: 'actormq_cluster_node_lag_entries{job="actormq", instance="a", node="c"}', values: 50000x10}
      - {series: 'actormq_cluster_node_up{job="actormq", instance="a", node="c"}', values: 1x10}
      - {series: 'actormq_cluster_node_catching_up{job="actormq", instance="a", node="c"}', values: 0x10}
      - {series: 'actormq_cluster_shard_majority{job="actormq", instance="a", shard="2"}', values: 0x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: ActorMQRepeatedElections
        exp_alerts:
          - exp_labels: {job: actormq, severity: warning}
            exp_annotations: {summary: Leaders keep being lost, description: "Look for a node that crashes, stalls or loses its network."}
      - eval_time: 10m
        alertname: ActorMQNodeLagging
        exp_alerts:
          - exp_labels: {job: actormq, node: c, severity: warning}
            exp_annotations: {summary: Node c is 50000 log entries behind}
      - eval_time: 10m
        alertname: ActorMQShardHasNoMajority
        exp_alerts:
          - exp_labels: {job: actormq, shard: "2", severity: critical}
            exp_annotations: {summary: "Shard 2 has no majority, and confirms nothing", description: "`broker cluster status` lists its nodes and its groups."}

  - name: an old message, but not in a dead-letter queue
    interval: 1m
    input_series:
      - {series: 'actormq_queue_oldest_message_age_seconds{group="g", queue="q"}', values: 7200x10}
      - {series: 'actormq_queue_consumers{group="g", queue="q"}', values: 1x10}
      - {series: 'actormq_queue_dead_letter{group="g", queue="q"}', values: 0x10}
      - {series: 'actormq_queue_paused{group="g", queue="q"}', values: 0x10}
      - {series: 'actormq_queue_oldest_message_age_seconds{group="g", queue="DLQ"}', values: 7200x10}
      - {series: 'actormq_queue_consumers{group="g", queue="DLQ"}', values: 1x10}
      - {series: 'actormq_queue_dead_letter{group="g", queue="DLQ"}', values: 1x10}
      - {series: 'actormq_queue_paused{group="g", queue="DLQ"}', values: 0x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: ActorMQOldMessage
        exp_alerts:
          - exp_labels: {group: g, queue: q, severity: warning}
            exp_annotations:
              summary: Queue q of group g has held a message for 2h 0m 0s
              description: Look for a consumer that does not acknowledge, a message that no selector takes, or one of low priority.
