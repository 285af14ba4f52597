# Prometheus alerting rules. Load them with `rule_files`, or as the `spec` of a PrometheusRule.
groups:
  - name: doorward
    rules:
      - alert: DoorwardDown
        expr: up == 0 and on (job, instance) last_over_time(doorward_build_info[1d])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: doorward on {{ $labels.instance }} does not answer.

      - alert: DoorwardOriginFailing
        expr: |
          sum by (site) (rate(doorward_origin_errors_total[5m]))
            > 0.05 * (
              sum by (site) (rate(doorward_people_requests_total[5m]))
              + (sum by (site) (rate(doorward_requests_total[5m])) or 0 * sum by (site) (doorward_people_requests_total))
            )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of requests to {{ $labels.site }} fail at the origin.

      - alert: DoorwardUpstreamDown
        expr: doorward_upstream_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.upstream }} of {{ $labels.site }} takes no connections, or fails its health check."

      - alert: DoorwardCertificateExpiring
        expr: doorward_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 1h
        labels: { severity: critical }
        annotations:
          summary: The certificate of {{ $labels.host }} is missing, or ends within a week.

      - alert: DoorwardAgentsTurnedAway
        expr: sum by (site) (rate(doorward_requests_total{decision="overloaded"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.site }} is short of capacity, so agents get 503 while people go first."

      - alert: DoorwardRestrictionsForgotten
        expr: increase(doorward_learned_restrictions_forgotten_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no room for all that pages restrict, so a denied link may pass."

      - alert: DoorwardReloadFailed
        expr: doorward_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} rejected a changed file and runs on the last good one. Its log says why."

      - alert: DoorwardRedisDown
        expr: doorward_redis_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis, so it counts limits on its own."

      - alert: DoorwardRewritesFailing
        expr: sum by (site) (rate(doorward_rewrites_total{result="failed"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Some pages of {{ $labels.site }} cannot be rewritten for agents.

      - alert: DoorwardFeedFailing
        expr: doorward_feed_up == 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.feed }} cannot be fetched, so its agents may go unverified."

      - alert: DoorwardLogDropping
        expr: rate(doorward_log_lines_dropped_total[10m]) > 0 or rate(doorward_access_log_lines_dropped_total[10m]) > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} drops log lines. Its metrics are still complete."
