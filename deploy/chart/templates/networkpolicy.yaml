{{- if .Values.networkPolicy.enabled }}
{{- $webhook := include "podsane.hasWebhook" . }}
{{- if .Values.hostNetwork }}
{{- fail "a networkPolicy does not protect a pod with hostNetwork; use --client-ca-file" }}
{{- end }}
{{- /* A rule with no source would admit every source. */}}
{{- if and $webhook (not .Values.networkPolicy.reviewCIDRs) }}
{{- fail "networkPolicy.reviewCIDRs must name where the API servers' calls come from" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "podsane.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if $webhook }}
    - ports: [{port: {{ include "podsane.reviewPort" . }}}]
      from:
        {{- range .Values.networkPolicy.reviewCIDRs }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
    {{- end }}
    - ports: [{port: {{ include "podsane.probePort" . }}}]
{{- end }}
