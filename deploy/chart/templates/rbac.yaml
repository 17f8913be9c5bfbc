apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "podsane.name" . }}
  labels:
    {{- include "podsane.labels" . | nindent 4 }}
rules:
  # A review reads a pod afresh when the watch may be behind.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [endpoints, events, nodes, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # The rules that match Services to pod templates read these.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "podsane.name" . }}
  labels:
    {{- include "podsane.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "podsane.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "podsane.name" . }}
    namespace: {{ .Release.Namespace | quote }}
