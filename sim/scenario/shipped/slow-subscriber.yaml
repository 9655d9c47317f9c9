summary: Durable subscribers stall or stay away, and must pin neither the disk nor anyone else
duration: 2m
groups:
  - name: plant
    # About 10 MiB pass through. If the few alarms that wait kept the rest on disk,
    # the quota would hold the cameras back, and the dashboard's frames would be late.
    quota: {max_disk: 4MiB}
    devices:
      - name: camera
        count: 4
        publish:
          - {topic: "frames/{id}", every: 1s, size: 16KiB}
          - {topic: "alarms/{id}", every: 2s, size: 4KiB}
    backends:
      - name: dashboard
        protocol: mqtt
        subscribe:
          - {topic: "frames/#", max_latency: 1s}
          - {topic: "alarms/#", max_latency: 1s}
      - name: archive
        subscribe:
          - {topic: "alarms/#", work: 10ms to 100ms, prefetch: 10}
      - name: pager
        protocol: mqtt
        subscribe:
          - {topic: "alarms/#", qos: 2}
      - name: wallboard
        protocol: mqtt
        clean_session: true
        subscribe:
          - {topic: "alarms/#"}
faults:
  - {kind: absence, on: archive, at: 2s to 10s, for: 90s}
  - {kind: stall, on: [pager, wallboard], at: 5s to 20s, for: 60s to 90s}
  - {kind: kill, on: [archive, pager], every: 1m, for: 1s to 5s}
