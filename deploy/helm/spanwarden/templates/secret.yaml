{{- if not .Values.auth.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "spanwarden.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "spanwarden.name" . }}
  labels: {{- include "spanwarden.labels" . | nindent 4 }}
data:
  {{- range list "ingest-token" "read-token" "fingerprint-key" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
