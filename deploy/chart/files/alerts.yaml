groups:
  - name: podsane
    # Each replica scans the whole cluster, so their counts are not to be added up.
    rules:
      - alert: PodsaneError
        expr: max by (namespace, policy, rule) (podsane_urgent_findings) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} findings of {{ $labels.rule }} in {{ $labels.namespace }}. podsane's log names the objects."
      # An error that costs no traffic, such as a finished pod that is listed as not ready, pages nobody.
      - alert: PodsaneWarning
        expr: >-
          max by (namespace, policy, rule) (podsane_namespace_findings{severity=~"warning|error"}) > 0
          unless on (namespace, policy, rule) podsane_urgent_findings
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} findings of {{ $labels.rule }} in {{ $labels.namespace }}. podsane's log names the objects."
      - alert: PodsaneNotScanning
        expr: time() - max by (policy) (podsane_last_scan_timestamp_seconds) > 300 or absent(podsane_last_scan_timestamp_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podsane has not finished a scan lately, so its findings are out of date.
      - alert: PodsaneCannotWatch
        expr: max by (kind, status) (podsane_watch_status{status!="up"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "podsane's watch of {{ $labels.kind }} is {{ $labels.status }}."
      - alert: PodsaneReviewsFailing
        expr: sum by (policy) (rate(podsane_reviews_total{outcome=~"failed|unreadable|unchecked"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Policy {{ $labels.policy }} is failing, or cannot read its reviews or the cluster, so writes go unchecked."
      - alert: PodsaneWritesFailing
        expr: max by (type) (podsane_write_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "podsane cannot write its {{ $labels.type }} to the cluster. Its log gives the reason."
      - alert: PodsaneReloadFailing
        expr: max by (source) (podsane_reload_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "podsane has not put its new {{ $labels.source }} into effect, and may not survive a restart."
