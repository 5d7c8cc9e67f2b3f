{{/* Short enough for the suffixes that a StatefulSet adds. */}}
{{- define "spanwarden.name" -}}
{{- ternary .Release.Name (printf "%s-spanwarden" .Release.Name) (contains "spanwarden" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "spanwarden.secret" -}}
{{- .Values.auth.existingSecret | default (include "spanwarden.name" .) -}}
{{- end -}}

{{- define "spanwarden.selector" -}}
app.kubernetes.io/name: spanwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "spanwarden.labels" -}}
{{ include "spanwarden.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
