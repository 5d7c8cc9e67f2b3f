{{- if and (gt (int .Values.replicas) 1) (not .Values.clickhouse.url) }}
{{- fail "replicas: more than one needs clickhouse.url, or each would keep runs of its own" }}
{{- end }}
{{- $ours := include "spanwarden.secret" . }}
{{- $secrets := dict "SPANWARDEN_INGEST_TOKEN" (list $ours "ingest-token") "SPANWARDEN_READ_TOKEN" (list $ours "read-token") "SPANWARDEN_TOKEN" (list $ours "read-token") "SPANWARDEN_FINGERPRINT_KEY" (list $ours "fingerprint-key") }}
{{- with .Values.clickhouse }}
  {{- if .url }}
    {{- $theirs := required "clickhouse.existingSecret: name the Secret with ClickHouse's password" .existingSecret }}
    {{- $_ := set $secrets "CLICKHOUSE_PASSWORD" (list $theirs "password") }}
    {{- if .readerUser }}{{ $_ := set $secrets "CLICKHOUSE_READER_PASSWORD" (list $theirs "reader-password") }}{{ end }}
  {{- end }}
{{- end }}
{{- $scheme := ternary "HTTPS" "HTTP" (hasKey .Values.config "tls") }}
apiVersion: apps/v1
# Each replica keeps its journal, which holds what it has acknowledged.
kind: StatefulSet
metadata:
  name: {{ include "spanwarden.name" . }}
  labels: {{- include "spanwarden.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "spanwarden.name" . }}-pods
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "spanwarden.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "spanwarden.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: spanwarden
          image: "{{ required "image.repository: build deploy/Dockerfile, push it, and name it here" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          env:
            {{- range $name, $source := $secrets }}
            - name: {{ $name }}
              valueFrom:
                secretKeyRef: {name: {{ first $source | quote }}, key: {{ last $source }}}
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: api, containerPort: 4320}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/spanwarden, readOnly: true}
            - {name: data, mountPath: /var/lib/spanwarden}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: {{ include "spanwarden.name" . }}}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
