# The collector, a ClickHouse server and a provisioned Grafana. See docs/deploy.md.
#   SPANWARDEN_DEMO=1 docker compose -f deploy/compose/compose.yaml up
name: spanwarden

x-collector: &collector
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
    target: slim
  environment:
    SPANWARDEN_CONFIG: /compose/spanwarden.yaml
    SPANWARDEN_PUBLIC_URL: ${SPANWARDEN_PUBLIC_URL:-http://localhost:${SPANWARDEN_API_PORT:-4320}}

services:
  # Makes the secrets once, and gives each service only its own.
  setup:
    <<: *collector
    user: root
    entrypoint: [/compose/setup, /out]
    network_mode: none
    volumes:
      - .:/compose:ro
      - collector-secrets:/out/collector
      - clickhouse-users:/out/clickhouse
      - grafana-provisioning:/out/grafana

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    restart: unless-stopped
    depends_on:
      setup: {condition: service_completed_successfully}
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"
    ulimits:
      nofile: 262144
    volumes:
      - clickhouse-users:/etc/clickhouse-server/users.d:ro
      - clickhouse-data:/var/lib/clickhouse
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 3s
      retries: 60

  spanwarden:
    <<: *collector
    command: serve ${SPANWARDEN_DEMO:+--demo}
    hostname: spanwarden
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      clickhouse: {condition: service_healthy}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports:
      - ${SPANWARDEN_BIND:-127.0.0.1}:${SPANWARDEN_GRPC_PORT:-4317}:4317
      - ${SPANWARDEN_BIND:-127.0.0.1}:${SPANWARDEN_HTTP_PORT:-4318}:4318
      - ${SPANWARDEN_BIND:-127.0.0.1}:${SPANWARDEN_API_PORT:-4320}:4320
    volumes:
      - .:/compose:ro
      - ./with-secrets:/usr/local/bin/spanwarden:ro
      - collector-secrets:/secrets:ro
      - collector-data:/var/lib/spanwarden

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    depends_on:
      spanwarden: {condition: service_healthy}
    environment:
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_SECURITY_ADMIN_PASSWORD__FILE: /etc/grafana/provisioning/admin-password
      # A viewer can read all stored data, so only the demo is shown without a login.
      GF_AUTH_ANONYMOUS_ENABLED: ${GRAFANA_ANONYMOUS:-${SPANWARDEN_DEMO:+true}}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/spanwarden/spanwarden-overview.json
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - grafana-provisioning:/etc/grafana/provisioning:ro
      - grafana-data:/var/lib/grafana

volumes:
  collector-secrets:
  collector-data:
  clickhouse-users:
  clickhouse-data:
  grafana-provisioning:
  grafana-data:
