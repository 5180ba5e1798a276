# One server with its viewer and monitoring: docker compose -f deploy/compose.yaml up --build
name: keepsight

services:
  keepsight:
    extends: { file: services.yaml, service: server }
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]
    volumes: ["sessions:/var/lib/keepsight"]

  viewer:
    extends: { file: services.yaml, service: viewer }
    environment:
      KEEPSIGHT_SERVER: keepsight:50051
    depends_on: [keepsight]

  prometheus:
    extends: { file: services.yaml, service: prometheus }

  grafana:
    extends: { file: services.yaml, service: grafana }

volumes:
  sessions:
  metrics:
