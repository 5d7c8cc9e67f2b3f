{{- $auth := dict "ingest_token" "${env:SPANWARDEN_INGEST_TOKEN}" "read_token" "${env:SPANWARDEN_READ_TOKEN}" }}
{{- with .Values.auth.operateTokenSha256 }}{{ $_ := set $auth "operate_token_sha256" . }}{{ end }}
{{- $listen := dict "otlp_grpc" "0.0.0.0:4317" "otlp_http" "0.0.0.0:4318" "api" "0.0.0.0:4320" }}
{{- $config := dict "data_dir" "/var/lib/spanwarden/data" "listen" $listen "auth" $auth "fingerprint_key" "${env:SPANWARDEN_FINGERPRINT_KEY}" }}
{{- with .Values.publicUrl }}{{ $_ := set $config "public_url" . }}{{ end }}
{{- with .Values.clickhouse }}
  {{- if .url }}
    {{- $server := dict "url" .url "user" .user "password" "${env:CLICKHOUSE_PASSWORD}" }}
    {{- if .readerUser }}
      {{- $_ := merge $server (dict "reader_user" .readerUser "reader_password" "${env:CLICKHOUSE_READER_PASSWORD}") }}
    {{- end }}
    {{- $_ := set $config "clickhouse" $server }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "spanwarden.name" . }}
  labels: {{- include "spanwarden.labels" . | nindent 4 }}
data:
  # As JSON, whose quotes keep a secret of digits from being read as a number.
  config.yaml: | {{- mergeOverwrite $config .Values.config | toPrettyJson | nindent 4 }}
  {{- with .Values.files }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
