{{- if .Values.networkPolicy.enabled }}
{{- /* A rule with no source would admit every source. */}}
{{- if not .Values.networkPolicy.reviewCIDRs }}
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
    - ports: [{port: 3000}]
      from:
        {{- range .Values.networkPolicy.reviewCIDRs }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
    - ports: [{port: 8081}]
{{- end }}
