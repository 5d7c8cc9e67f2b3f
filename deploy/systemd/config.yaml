# The service's config. Every key is optional; `spanwarden config check FILE` checks it.
data_dir: /var/lib/spanwarden

# To take telemetry from other machines, add the lines below, and set the two variables in
# /etc/spanwarden/env, which only root should be able to read.
#
# listen:
#   otlp_grpc: 0.0.0.0:4317
#   otlp_http: 0.0.0.0:4318
#   api: 0.0.0.0:4320
# auth:
#   ingest_token: "${env:SPANWARDEN_INGEST_TOKEN}"
#   read_token: "${env:SPANWARDEN_READ_TOKEN}"
