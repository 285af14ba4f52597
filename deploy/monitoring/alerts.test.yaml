# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: a healthy instance is quiet, even beside another program that is down
    interval: 1m
    input_series:
      - { series: 'up{job="doorward", instance="a"}', values: 1x400 }
      - { series: 'up{job="other", instance="b"}', values: 0x400 }
      - { series: 'doorward_build_info{job="doorward", instance="a"}', values: 1x400 }
      - { series: 'doorward_people_requests_total{site="shop"}', values: 0+50x400 }
      - { series: 'doorward_requests_total{site="shop"}', values: 0+50x400 }
      - { series: 'doorward_origin_errors_total{site="shop", kind="timeout"}', values: 0+4x400 }
      - { series: doorward_last_reload_successful, values: 1x400 }
      - { series: doorward_redis_up, values: 1x400 }
      - { series: 'doorward_rewrites_total{site="shop", result="whole"}', values: 0+9x400 }
      - { series: 'doorward_rewrites_total{site="shop", result="failed"}', values: 3x400 }
      - { series: 'doorward_feed_up{feed="GPTBot"}', values: 1x400 }
      - { series: doorward_log_lines_dropped_total, values: 7x400 }
      - { series: doorward_access_log_lines_dropped_total, values: 7x400 }
      - { series: 'doorward_upstream_up{site="shop", upstream="a"}', values: 1x400 }
      - { series: 'doorward_certificate_expiry_timestamp_seconds{host="a"}', values: 2592000x400 }
      - { series: 'doorward_requests_total{site="shop", decision="overloaded"}', values: 5x400 }
      - { series: doorward_learned_restrictions_forgotten_total, values: 0x400 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 390m, exp_samples: [] }

  - name: each fault raises its alert, on a site that no agent has visited
    interval: 1m
    input_series:
      - { series: 'up{job="doorward", instance="a"}', values: 1 0x400 }
      - { series: 'doorward_build_info{job="doorward", instance="a"}', values: 1 stale }
      - { series: 'doorward_people_requests_total{site="shop"}', values: 0+50x400 }
      - { series: 'doorward_origin_errors_total{site="shop", kind="timeout"}', values: 0+4x400 }
      - { series: doorward_last_reload_successful, values: 0x400 }
      - { series: doorward_redis_up, values: 0x400 }
      - { series: 'doorward_rewrites_total{site="shop", result="failed"}', values: 0+1x400 }
      - { series: 'doorward_feed_up{feed="GPTBot"}', values: 0x400 }
      - { series: doorward_log_lines_dropped_total, values: 0+7x400 }
      - { series: 'doorward_upstream_up{site="shop", upstream="a"}', values: 0x400 }
      - { series: 'doorward_certificate_expiry_timestamp_seconds{host="a"}', values: 500000x400 }
      - { series: 'doorward_requests_total{site="blog", decision="overloaded"}', values: 0+5x400 }
      - { series: doorward_learned_restrictions_forgotten_total, values: 0+1x400 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 390m
        exp_samples:
          - { labels: '{alertname="DoorwardDown"}', value: 1 }
          - { labels: '{alertname="DoorwardOriginFailing"}', value: 1 }
          - { labels: '{alertname="DoorwardReloadFailed"}', value: 1 }
          - { labels: '{alertname="DoorwardRedisDown"}', value: 1 }
          - { labels: '{alertname="DoorwardRewritesFailing"}', value: 1 }
          - { labels: '{alertname="DoorwardFeedFailing"}', value: 1 }
          - { labels: '{alertname="DoorwardLogDropping"}', value: 1 }
          - { labels: '{alertname="DoorwardUpstreamDown"}', value: 1 }
          - { labels: '{alertname="DoorwardCertificateExpiring"}', value: 1 }
          - { labels: '{alertname="DoorwardAgentsTurnedAway"}', value: 1 }
          - { labels: '{alertname="DoorwardRestrictionsForgotten"}', value: 1 }
