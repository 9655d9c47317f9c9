apiVersion: v2
name: actormq
description: An ActorMQ cluster, for MQTT, OpenWire, STOMP and AMQP
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
