summary: The non-persistent copies of a virtual topic, which are larger than its messages, fill a disk quota
duration: 5s
groups:
  - quota: {max_disk: 14KiB}
    devices:
      - name: meter
        publish:
          - {topic: VirtualTopic/readings, qos: 0, every: 10ms, size: 32}
          - {topic: VirtualTopic/readings, every: 1s}
    backends:
      - name: worker
        protocol: openwire
        subscribe:
          - {queue: Consumer/a/VirtualTopic/readings, prefetch: 1, work: 100ms}
          - {queue: Consumer/b/VirtualTopic/readings, prefetch: 1, work: 100ms}
faults:
  - {kind: cut, on: meter, every: 2s}
