{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.serviceMonitor.labels }}
    {{ $key }}: {{ include "podsane.text" $value | quote }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "podsane.selector" . | nindent 6 }}
  endpoints:
    # Without honorLabels, podsane's own namespace would replace that of a finding.
    - {port: probes, path: /metrics, honorLabels: true}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.alerts.labels }}
    {{ $key }}: {{ include "podsane.text" $value | quote }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "podsane.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podsane.labels" . | nindent 4 }}
    {{- range $key, $value := .Values.dashboard.labels | default (dict "grafana_dashboard" "1") }}
    {{ $key }}: {{ include "podsane.text" $value | quote }}
    {{- end }}
data:
  podsane.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
