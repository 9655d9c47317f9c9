# Alert rules for ActorMQ. They expect the scrape job to be named actormq, as in prometheus.yml.
groups:
  - name: actormq
    rules:
      - alert: ActorMQDown
        expr: up{job="actormq"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or is still recovering"

      - alert: ActorMQGroupDown
        expr: actormq_group_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Group {{ $labels.group }} is not running, and refuses its clients
          description: "`broker status` gives the cause."

      - alert: ActorMQNodeLost
        expr: min by (job, node) (actormq_cluster_node_up) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} is down, or cut off from another
          description: "`broker cluster status` gives the cause."

      - alert: ActorMQNoMajority
        expr: actormq_cluster_majority == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach a majority of the nodes"

      - alert: ActorMQShardHasNoMajority
        expr: max by (job, shard) (actormq_cluster_shard_majority) == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} has no majority, and confirms nothing
          description: "`broker cluster status` lists its nodes and its groups."

      - alert: ActorMQNodeLagging
        expr: max by (job, node) (actormq_cluster_node_lag_entries and actormq_cluster_node_up == 1 and actormq_cluster_node_catching_up == 0) >= 10000
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} is {{ $value }} log entries behind

      - alert: ActorMQNodeSlowToCatchUp
        expr: max by (job, node) (actormq_cluster_node_catching_up) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has been catching up for half an hour

      # Handovers are not counted, so a drain or a rolling restart does not fire this. The 2.5 allows for increase() extrapolating.
      - alert: ActorMQRepeatedElections
        expr: max by (job) (sum by (job, shard) (increase(actormq_cluster_shard_elections_total[10m]))) > 2.5
        labels: {severity: warning}
        annotations:
          summary: Leaders keep being lost
          description: Look for a node that crashes, stalls or loses its network.

      - alert: ActorMQTooFewNodes
        expr: max by (job) (count by (job, instance) (actormq_cluster_node_up)) < 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The cluster has fewer than three nodes, and stops if one is lost

      - alert: ActorMQMixedVersions
        expr: count by (job) (count by (job, version) (actormq_build_info and on (job, instance) actormq_cluster_majority)) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The nodes have run different versions for an hour

      - alert: ActorMQNodeNotReady
        expr: actormq_cluster_ready == 0 and actormq_cluster_majority == 1 unless actormq_cluster_drained == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} hears a majority, and still cannot serve every group"
          description: Its /readyz says why.

      - alert: ActorMQDiskFilling
        expr: actormq_store_usage_ratio >= 0.75 < 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The disk is at {{ $value | humanizePercentage }} of its limit
          description: "`broker disk` lists who holds it."

      - alert: ActorMQDiskNearlyFull
        expr: actormq_store_usage_ratio >= 0.9
        labels: {severity: critical}
        annotations:
          summary: The disk is at {{ $value | humanizePercentage }} of its limit
          description: At 100% new messages are kept out. `broker disk` lists who holds it.

      - alert: ActorMQStoreDamaged
        expr: actormq_store_damaged == 1
        labels: {severity: critical}
        annotations:
          summary: Stored data is damaged
          description: Stop a single broker and run `broker store verify`. A node of a cluster mends itself; check its disk.

      - alert: ActorMQQuotaNearItsEnd
        expr: actormq_quota_used / actormq_quota_limit >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} uses {{ $value | humanizePercentage }} of its quota of {{ $labels.quota }}

      - alert: ActorMQProducersHeld
        expr: actormq_held_producers > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A limit is holding back producers of group {{ $labels.group }}
          description: "`broker status` names the queue, the quota or the disk."

      - alert: ActorMQBridgeDown
        expr: actormq_bridge_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Bridge {{ $labels.bridge }} of group {{ $labels.group }} is down; `broker bridges` says why

      - alert: ActorMQQueueHasNoConsumer
        expr: actormq_queue_pending_messages > 0 and actormq_queue_consumers == 0 and actormq_queue_dead_letter == 0 and actormq_queue_paused == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} of group {{ $labels.group }} holds {{ $value }} messages, and has no consumer

      - alert: ActorMQConsumerStuck
        expr: actormq_queue_pending_messages > 0 and actormq_queue_consumers > 0 and actormq_queue_paused == 0 and increase(actormq_queue_dequeued_total[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} of group {{ $labels.group }} has a consumer, but nothing is consumed

      # A queue that moves can still leave a message behind, as when no selector takes it.
      - alert: ActorMQOldMessage
        expr: actormq_queue_oldest_message_age_seconds > 3600 and actormq_queue_consumers > 0 and actormq_queue_dead_letter == 0 and actormq_queue_paused == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} of group {{ $labels.group }} has held a message for {{ $value | humanizeDuration }}
          description: Look for a consumer that does not acknowledge, a message that no selector takes, or one of low priority.

      - alert: ActorMQQueueGrowing
        expr: actormq_queue_pending_messages > 1000 and deriv(actormq_queue_pending_messages[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} of group {{ $labels.group }} has grown to {{ $value }} messages

      - alert: ActorMQSubscriberFallingBehind
        expr: actormq_subscriber_pending_messages > 1000 and deriv(actormq_subscriber_pending_messages[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscriber }} of group {{ $labels.group }} is {{ $value }} messages behind"

      - alert: ActorMQDeadLetters
        expr: actormq_dead_letter_messages > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} has {{ $value }} dead letters
          description: "`broker browse ActiveMQ.DLQ` shows them, and `broker retry` sends them back."

      - alert: ActorMQMessagesDropped
        expr: increase(actormq_removed_messages_total{reason=~"over-limit|too-old|slow-subscriber|poison|damaged"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} is losing messages to the rule {{ $labels.reason }}
