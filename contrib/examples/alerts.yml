# Alert rules for Prometheus. They expect the scrape job to be named gpuresv.
groups:
  - name: gpuresv
    rules:
      - alert: GpuresvDown
        expr: up{job="gpuresv"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: gpuresvd does not answer, so no GPU job starts.
      - alert: GpuresvUnhealthy
        expr: gpuresv_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: gpuresv cannot start jobs, or jobs get past it. See 'gpuresv status'.
      - alert: GpuresvDisabled
        expr: gpuresv_mode{mode="disabled"} == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: gpuresv is disabled, so no booking is kept.
      - alert: GpuresvFault
        expr: gpuresv_faults{code!="disabled"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The doctor finds the fault {{ $labels.code }}. See 'gpuresv doctor'.
      - alert: GpuresvProblem
        expr: gpuresv_problems > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: gpuresv has had a problem for an hour. See 'gpuresv status'.
      - alert: GpuresvBookingLate
        expr: >-
          increase(gpuresv_booking_lateness_seconds_count[1h])
          > ignoring (le) increase(gpuresv_booking_lateness_seconds_bucket{le=~"120(.0)?"}[1h])
        labels: { severity: warning }
        annotations:
          summary: A booked job has started more than two minutes late in the past hour.
