# For `promtool test rules`. Each alert is silent at first, and fires once its cause has lasted.
rule_files: [../../contrib/examples/alerts.yml]
tests:
  - input_series:
      - { series: 'up{job="gpuresv"}', values: 1x9 0x90 }
      - { series: gpuresv_healthy, values: 1x9 0x90 }
      - { series: 'gpuresv_mode{mode="disabled"}', values: 0x9 1x90 }
      - { series: 'gpuresv_faults{code="cgroups"}', values: _x9 1x90 }
      - { series: gpuresv_problems, values: 0x9 1x90 }
      - { series: gpuresv_booking_lateness_seconds_count, values: 0+1x9 9x50 10x40 }
      - { series: 'gpuresv_booking_lateness_seconds_bucket{le="120"}', values: 0+1x9 9x91 }
    interval: 1m
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: [{ labels: "{}", value: 6 }]
