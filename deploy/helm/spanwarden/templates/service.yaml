{{- define "spanwarden.ports" -}}
- {name: otlp-grpc, port: 4317, appProtocol: grpc}
- {name: otlp-http, port: 4318}
- {name: api, port: 4320}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "spanwarden.name" . }}
  labels: {{- include "spanwarden.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  # A run is judged live by the replica that gets its spans and its calls to the gate.
  sessionAffinity: ClientIP
  selector: {{- include "spanwarden.selector" . | nindent 4 }}
  ports: {{- include "spanwarden.ports" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "spanwarden.name" . }}-pods
  labels:
    {{- include "spanwarden.labels" . | nindent 4 }}
    app.kubernetes.io/component: pods
spec:
  clusterIP: None
  selector: {{- include "spanwarden.selector" . | nindent 4 }}
  ports: {{- include "spanwarden.ports" . | nindent 4 }}
