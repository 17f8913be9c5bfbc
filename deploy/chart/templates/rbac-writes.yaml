{{- /* Each feature that writes has a role of its own, so that the main role stays read-only. */ -}}
{{- $clusterName := include "podsane.clusterName" . }}
{{- $roles := dict }}
{{- if (.Values.events).enabled }}
{{- $_ := set $roles "events" (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create" "get" "patch")) }}
{{- end }}
{{- if (.Values.reports).enabled }}
{{- $_ := set $roles "reports" (dict
  "apiGroups" (list "openreports.io") "resources" (list "clusterreports" "reports") "resourceNames" (list $clusterName)
  "verbs" (list "create" "delete" "list" "patch")) }}
{{- end }}
{{- if and (.Values.resync).enabled (not (.Values.resync).dryRun) }}
{{- $_ := set $roles "resync" (dict "apiGroups" (list "") "resources" (list "services") "verbs" (list "patch")) }}
{{- end }}

{{- range $feature, $rule := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}:{{ $feature }}
  labels:
    {{- include "podsane.labels" $ | nindent 4 }}
rules:
  - {{ toJson $rule }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterName }}:{{ $feature }}
  labels:
    {{- include "podsane.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $clusterName }}:{{ $feature }}
subjects:
  - kind: ServiceAccount
    name: {{ include "podsane.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}

{{- if include "podsane.needsLease" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
rules:
  # RBAC cannot limit a POST to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "podsane.name" . }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "podsane.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "podsane.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
