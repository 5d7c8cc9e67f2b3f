# The OpenTelemetry Collector with just the components that the benchmarks need, for its builder.
dist:
  name: otelcol
  output_path: target/bench/collector
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v1.73.0
exporters:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/clickhouseexporter v0.165.1
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/loadbalancingexporter v0.166.0
providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.73.0
conf_resolver:
  default_uri_scheme: file
