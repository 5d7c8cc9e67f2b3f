image:
  # Required: where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs clickhouse.url.
replicas: 1

# Where people reach the console, for links in notifications.
publicUrl: ""

auth:
  # A Secret with the keys ingest-token, read-token and fingerprint-key. If empty, the chart makes
  # one and keeps it across upgrades. Name your own if a tool renders the chart without a cluster.
  existingSecret: ""
  # The SHA-256, in hex, of an operator token of your choice. Approving and stopping need it.
  operateTokenSha256: ""

clickhouse:
  # A server's HTTP address, without credentials. If empty, the engine is embedded in the pod.
  url: ""
  user: spanwarden
  # A read-only user. Without one, Grafana, `spanwarden sql` and SQL alert rules do not work.
  readerUser: ""
  # A Secret with the key password, and reader-password if readerUser is set.
  existingSecret: ""

# Any other keys of the config file. They may name variables of `env` as ${env:NAME}.
# ../two-teams.yaml sets up projects, named tokens and sign-in with them.
config: {}
# Files beside the config, in /etc/spanwarden, by name: alert rules, say.
files: {}
env: []

# Holds the journal, and the embedded engine's data.
storage:
  size: 20Gi
  className: ""

service:
  type: ClusterIP
  annotations: {}

# For the Prometheus Operator. It scrapes /metrics with the read token.
serviceMonitor:
  enabled: false
  labels: {}

resources:
  requests: {cpu: 250m, memory: 1Gi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
