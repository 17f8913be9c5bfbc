{{- /*
`helm upgrade --reuse-values` leaves out every value that the earlier release lacked, so the templates repeat the
defaults of those. A helper that answers a question gives "true" or nothing.
*/ -}}

{{- define "podsane.hasWebhook" -}}
{{- if dig "enabled" true .Values.webhook }}true{{ end -}}
{{- end -}}

{{- define "podsane.needsLease" -}}
{{- if or (.Values.events).enabled (.Values.reports).enabled (.Values.resync).enabled }}true{{ end -}}
{{- end -}}

{{- define "podsane.reviewPort" -}}
{{- .Values.webhook.port | default 3000 -}}
{{- end -}}

{{- define "podsane.probePort" -}}
{{- .Values.probePort | default 8081 -}}
{{- end -}}

{{- /* Helm reads a number in a values file as a float, and would print 20261225 as 2.0261225e+07. */ -}}
{{- define "podsane.text" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else }}{{ . }}{{ end -}}
{{- end -}}

{{- define "podsane.image" -}}
{{- .Values.image.repository }}:{{ include "podsane.text" (.Values.image.tag | default .Chart.AppVersion) }}
{{- with .Values.image.digest }}@{{ . }}{{ end -}}
{{- end -}}
