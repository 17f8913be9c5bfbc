{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.serviceMonitor.labels }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "podsane.selector" . | nindent 6 }}
  endpoints:
    - {port: probes, path: /metrics}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.alerts.labels }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
spec:
  groups:
    - name: podsane
      # Each replica scans the whole cluster, so their counts are not to be added up.
      rules:
        - alert: PodsaneError
          expr: max by (policy, rule) (podsane_findings{severity="error"}) > 0
          labels: {severity: critical}
          annotations:
            summary: {{ `"{{ $value }} findings of {{ $labels.rule }}. podsane's log names the objects."` }}
        - alert: PodsaneWarning
          expr: max by (policy, rule) (podsane_findings{severity="warning"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} findings of {{ $labels.rule }}. podsane's log names the objects."` }}
        - alert: PodsaneNotScanning
          expr: time() - max(podsane_last_scan_timestamp_seconds) > 300 or absent(podsane_last_scan_timestamp_seconds)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: podsane has not finished a scan lately, so its findings are out of date.
        - alert: PodsaneCannotWatch
          expr: max by (kind, status) (podsane_watch_status{status!="up"}) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: {{ `"podsane's watch of {{ $labels.kind }} is {{ $labels.status }}."` }}
        - alert: PodsaneReviewsFailing
          expr: sum by (policy) (rate(podsane_reviews_total{outcome=~"failed|unreadable"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: {{ `"Policy {{ $labels.policy }} is failing or cannot read its reviews, so writes go unchecked."` }}
        - alert: PodsaneReloadFailing
          expr: max by (source) (podsane_reload_failing) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"podsane has not put its new {{ $labels.source }} into effect, and may not survive a restart."` }}
{{- end }}
