apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
data:
  policies.yaml: |
    podsane:
      module: builtin://podsane
      policyMode: {{ ternary "monitor" "protect" (eq .Values.mode "monitor") }}
      allowedToMutate: {{ eq .Values.mode "repair" }}
      {{- if (.Values.resync).enabled }}
      allowedToFix: [{apiVersion: v1, kind: Service}]
      {{- end }}
      settings: {{ toJson .Values.settings }}
