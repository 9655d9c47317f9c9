summary: One group floods past its quotas while another, with the same names, must not notice
duration: 40s
groups:
  - name: noisy
    quota: {max_message_rate: 40, max_disk: 256KiB}
    devices:
      - name: sensor
        count: 5
        in_flight: 100
        publish:
          - {topic: "sensors/{id}/reading", every: 4s, burst: 16, size: 1KiB}
          - {topic: "sensors/{id}/debug", qos: 0, every: 4s, burst: 10}
    backends:
      - name: collector
        subscribe:
          - {topic: "sensors/#", work: 0 to 20ms}
  - name: quiet
    devices:
      - name: sensor
        count: 4
        publish:
          - {topic: "sensors/{id}/reading", every: 1s}
    backends:
      - name: collector
        subscribe:
          - {topic: "sensors/#", max_latency: 500ms}
faults:
  - {kind: absence, on: noisy/collector, at: 2s to 8s, for: 20s}
  - {kind: handover, on: noisy/sensor, every: 15s}
  - {kind: cut, on: noisy/sensor, every: 15s}
  - {kind: stall, on: noisy/collector, at: 30s, for: 5s}
