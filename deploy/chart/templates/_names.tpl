{{- define "podsane.name" -}}
{{- ternary .Release.Name (printf "%s-podsane" .Release.Name) (contains "podsane" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "podsane.selector" -}}
app.kubernetes.io/name: podsane
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "podsane.labels" -}}
{{ include "podsane.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "podsane.metadata" -}}
name: {{ include "podsane.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "podsane.labels" . | nindent 2 }}
{{- end -}}
