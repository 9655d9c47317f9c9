# Three nodes behind HAProxy. docs/deploying.md says how to start them.
name: actormq

x-limits: &limits
  nofile: {soft: 200000, hard: 200000}

x-node: &node
  build: ../..
  restart: unless-stopped
  stop_grace_period: 15s
  ulimits: *limits
  environment:
    ACTORMQ_CONFIG: /etc/actormq/broker.yaml
    ACTORMQ_CLUSTER_SECRET: ${ACTORMQ_CLUSTER_SECRET:?set it once, from openssl rand -hex 24}
    ACTORMQ_ADMIN_PASSWORD: ${ACTORMQ_ADMIN_PASSWORD:?choose a password for the console}
    # The image opens plain ports, where broker.yaml wants the PROXY protocol.
    ACTORMQ_MQTT: "off"
    ACTORMQ_STOMP: "off"
    ACTORMQ_OPENWIRE: "off"
    ACTORMQ_AMQP: "off"
    ACTORMQ_WS: "off"

services:
  n0:
    <<: *node
    command: [serve, --node, n0]
    volumes: ["n0:/data", "./config:/etc/actormq:ro"]
    networks: {default: {ipv4_address: 172.28.61.10}}
  n1:
    <<: *node
    command: [serve, --node, n1]
    volumes: ["n1:/data", "./config:/etc/actormq:ro"]
    networks: {default: {ipv4_address: 172.28.61.11}}
  n2:
    <<: *node
    command: [serve, --node, n2]
    volumes: ["n2:/data", "./config:/etc/actormq:ro"]
    networks: {default: {ipv4_address: 172.28.61.12}}

  haproxy:
    image: haproxy:lts
    restart: unless-stopped
    ulimits: *limits
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    networks: {default: {ipv4_address: 172.28.61.2}}
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:1883:1883
      - ${PUBLISH_ON:-127.0.0.1}:61613:61613
      - ${PUBLISH_ON:-127.0.0.1}:61616:61616
      - ${PUBLISH_ON:-127.0.0.1}:5672:5672
      - ${PUBLISH_ON:-127.0.0.1}:61614:61614
      - 127.0.0.1:8161:8161

# The addresses are fixed, since the nodes take PROXY headers only from HAProxy's.
networks:
  default:
    ipam:
      config: [{subnet: 172.28.61.0/24}]

volumes:
  n0:
  n1:
  n2:
