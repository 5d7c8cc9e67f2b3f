"""The Grafana dashboards as code. `scripts/suites/dashboards build` writes dashboards/json."""
