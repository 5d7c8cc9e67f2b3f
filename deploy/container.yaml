# The image's config. Mount your own over /etc/spanwarden/config.yaml.

# Below the volume's root, which may belong to another user.
data_dir: /var/lib/spanwarden/data
listen:
  otlp_grpc: 0.0.0.0:4317
  otlp_http: 0.0.0.0:4318
  api: 0.0.0.0:4320
auth:
  ingest_token: "${env:SPANWARDEN_INGEST_TOKEN}"
  read_token: "${env:SPANWARDEN_READ_TOKEN}"
