# Three replicas behind HAProxy, over Valkey: docker compose -f deploy/compose.cluster.yaml up --build
name: keepsight-cluster

services:
  keepsight-1: &replica
    extends: { file: services.yaml, service: server }
    environment:
      KEEPSIGHT_STORE: redis://valkey:6379
      KEEPSIGHT_DRAIN_DELAY: "2" # time for HAProxy to see that the replica is no longer ready
    depends_on:
      valkey: { condition: service_healthy }
  keepsight-2: *replica
  keepsight-3: *replica

  haproxy:
    image: haproxy:3.2-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["./haproxy:/usr/local/etc/haproxy:ro"]
    depends_on: [keepsight-1, keepsight-2, keepsight-3]

  valkey:
    image: valkey/valkey:8.1-alpine
    restart: unless-stopped
    command: [valkey-server, --appendonly, "yes", --maxmemory, 1536mb, --maxmemory-policy, noeviction]
    volumes: ["sessions:/data"]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s

  viewer:
    extends: { file: services.yaml, service: viewer }
    environment:
      KEEPSIGHT_SERVER: haproxy:50051
    depends_on: [haproxy]

  prometheus:
    extends: { file: services.yaml, service: prometheus }
    volumes: ["./prometheus/targets.cluster.yaml:/etc/prometheus/targets.yaml:ro"]

  grafana:
    extends: { file: services.yaml, service: grafana }

volumes:
  sessions:
  metrics:
