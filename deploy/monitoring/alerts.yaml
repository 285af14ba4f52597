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
        expr: rate(doorward_log_lines_dropped_total[10m]) > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} drops log lines. Its metrics are still complete."
