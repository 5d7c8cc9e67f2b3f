{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "spanwarden.name" . }}
  labels:
    {{- include "spanwarden.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "spanwarden.selector" . | nindent 6 }}
      app.kubernetes.io/component: pods
  endpoints:
    - port: api
      authorization:
        credentials: {name: {{ include "spanwarden.secret" . }}, key: read-token}
{{- end }}
