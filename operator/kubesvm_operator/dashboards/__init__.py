"""The source of the chart's Grafana dashboards. It needs the `dev` extra; the operator never imports it."""
