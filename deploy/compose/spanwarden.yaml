# The collector's config under Compose. `setup` makes the secrets that it names.
data_dir: /var/lib/spanwarden/data
public_url: "${env:SPANWARDEN_PUBLIC_URL}"
listen:
  otlp_grpc: 0.0.0.0:4317
  otlp_http: 0.0.0.0:4318
  api: 0.0.0.0:4320
auth:
  ingest_token: "${env:SPANWARDEN_INGEST_TOKEN}"
  read_token: "${env:SPANWARDEN_READ_TOKEN}"
clickhouse:
  url: http://clickhouse:8123
  user: spanwarden
  password: "${env:CLICKHOUSE_PASSWORD}"
  reader_user: grafana
  reader_password: "${env:CLICKHOUSE_READER_PASSWORD}"
