# An agent with a collector in its own pod, on loopback, writing to a shared ClickHouse.
# Needs Kubernetes 1.29 or later, your two images, and a Secret:
#   kubectl create secret generic spanwarden-sidecar --from-literal=CLICKHOUSE_PASSWORD=... \
#     --from-literal=SPANWARDEN_FINGERPRINT_KEY=... --from-literal=SPANWARDEN_READ_TOKEN=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: spanwarden-sidecar
data:
  config.yaml: |
    data_dir: /var/lib/spanwarden/data
    auth:
      # The agent shares this loopback, and must not read other agents' runs through it.
      read_token: "${env:SPANWARDEN_READ_TOKEN}"
    clickhouse:
      url: http://clickhouse:8123
      user: spanwarden
      password: "${env:CLICKHOUSE_PASSWORD}"
    fingerprint_key: "${env:SPANWARDEN_FINGERPRINT_KEY}"
    limits:
      journal_size: 512MiB
      open_runs_memory: 64MiB
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-agent
spec:
  selector:
    matchLabels: {app: my-agent}
  template:
    metadata:
      labels: {app: my-agent}
    spec:
      # For the agent to end, and then the collector to drain.
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false
      initContainers:
        # As an init container that keeps running, it starts before the agent and stops after it.
        - name: spanwarden
          restartPolicy: Always
          image: your-registry/spanwarden:0.1.0
          args: [serve]
          envFrom:
            - secretRef: {name: spanwarden-sidecar}
          # The kubelet cannot reach the pod's loopback, so the probe runs inside.
          startupProbe:
            exec:
              command: [curl, --fail, --silent, "http://127.0.0.1:4320/readyz"]
            periodSeconds: 1
            failureThreshold: 60
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: spanwarden-config, mountPath: /etc/spanwarden, readOnly: true}
            - {name: spanwarden-data, mountPath: /var/lib/spanwarden}
      containers:
        - name: agent
          image: your-registry/my-agent:1.0
          env:
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://127.0.0.1:4318"}
            - {name: SPANWARDEN_API, value: "http://127.0.0.1:4320"}
      volumes:
        - name: spanwarden-config
          configMap: {name: spanwarden-sidecar}
        # Survives a restart of the container, but not the pod's deletion while ClickHouse is away.
        - name: spanwarden-data
          emptyDir: {sizeLimit: 1Gi}
