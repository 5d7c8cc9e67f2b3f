# Values for two teams on one collector: helm install -f two-teams.yaml. See docs/security.md.
#
# For each token, make a random text, give it to the team, and put its hash in the Secret `teams`:
#   token=$(openssl rand -hex 24); printf %s "$token" | sha256sum
# That Secret needs all the keys that `env` names.
publicUrl: https://spanwarden.example.com

clickhouse:
  url: http://clickhouse:8123
  existingSecret: clickhouse

config:
  auth:
    tokens:
      - {name: payments-agents, role: ingest, projects: [payments], sha256: "${env:PAYMENTS_INGEST_SHA256}"}
      - {name: search-agents, role: ingest, projects: [search], sha256: "${env:SEARCH_INGEST_SHA256}"}
    oidc:
      issuer: https://login.example.com
      client_id: spanwarden
      client_secret: ${env:OIDC_CLIENT_SECRET}
      groups:
        - {name: payments-on-call, role: operate, projects: [payments]}
        - {name: search-on-call, role: operate, projects: [search]}
        - {name: security, role: read}
  projects:
    payments:
      reader_user: grafana_payments
      reader_password: ${env:PAYMENTS_READER_PASSWORD}
      masking: {personal_data: true}
      retention: {content: 7d, audit: 7y}
      gate:
        hold_tools: [refund]
        approvals: [{tools: [refund], people: 2}]
    search:
      reader_user: grafana_search
      reader_password: ${env:SEARCH_READER_PASSWORD}
      limits: {ingest_rate: 5000}

env:
  - name: PAYMENTS_INGEST_SHA256
    valueFrom: {secretKeyRef: {name: teams, key: payments-ingest-sha256}}
  - name: SEARCH_INGEST_SHA256
    valueFrom: {secretKeyRef: {name: teams, key: search-ingest-sha256}}
  - name: PAYMENTS_READER_PASSWORD
    valueFrom: {secretKeyRef: {name: teams, key: payments-reader-password}}
  - name: SEARCH_READER_PASSWORD
    valueFrom: {secretKeyRef: {name: teams, key: search-reader-password}}
  - name: OIDC_CLIENT_SECRET
    valueFrom: {secretKeyRef: {name: teams, key: oidc-client-secret}}
