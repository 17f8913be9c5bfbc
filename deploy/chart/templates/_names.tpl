{{- define "podsane.name" -}}
{{- ternary .Release.Name (printf "%s-podsane" .Release.Name) (contains "podsane" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- /* For cluster-scoped objects, which releases of one name in two namespaces would otherwise share. */ -}}
{{- define "podsane.clusterName" -}}
{{- $name := include "podsane.name" . -}}
{{- ternary $name (printf "%s.%s" $name .Release.Namespace) (eq $name .Release.Namespace) -}}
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
