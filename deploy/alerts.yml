# Prometheus alert rules for collectors that are scraped as the job "asz".
groups:
  - name: asz
    rules:
      - alert: AszCollectorDown
        expr: up{job="asz"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot reach its store."

      # Laptops sleep over a weekend. After 30 days a machine is taken to be retired.
      - alert: AszAgentSilent
        expr: time() - max by (owner, host) (asz_agent_last_contact_timestamp_seconds) > 3 * 86400 < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The agent of {{ $labels.owner }} on {{ $labels.host }} is silent for {{ $value | humanizeDuration }}."

      - alert: AszRoundsFail
        expr: sum(increase(asz_rounds_total{outcome="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some sessions cannot be assembled. The collector's log names them.

      - alert: AszRequestsDropped
        expr: sum by (status) (increase(asz_ingest_refusals_total{status=~"400|413|415"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Requests get status {{ $labels.status }}, after which an exporter drops its batch."

      - alert: AszRequestsRefused
        expr: sum by (status) (rate(asz_refusals_total{status=~"401|403|429|503"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Senders keep getting status {{ $labels.status }}."

      - alert: AszAssemblyBacklog
        expr: max(asz_pending_sessions) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} sessions wait for assembly."

      - alert: AszForwardingBehind
        expr: max by (destination) (asz_forward_lag_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: "Talks have waited {{ $value | humanizeDuration }} for {{ $labels.destination }}. `asz status` says why."

      - alert: AszForwardingRefused
        expr: max by (destination) (increase(asz_forward_spans_total{outcome="refused"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} refuses spans, which are then skipped."

      - alert: AszShippingBacklog
        expr: max(asz_agent_lag_bytes) > 1e9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Agents have {{ $value | humanize }}B yet to ship."
