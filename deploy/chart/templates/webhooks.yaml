{{- if include "podsane.hasWebhook" . }}
{{- /* The certificate is made in this file because the webhooks need its authority. */ -}}
{{- $name := include "podsane.name" . -}}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace -}}
{{- $authority := "" -}}

{{- if eq .Values.certificate.source "chart" }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name)).data }}
{{- if not (and $data (index $data "ca.crt")) }}
{{- $ca := genCA (printf "%s-ca" $name) 3650 }}
{{- $pair := genSignedCert $name .Values.certificate.extraIPs (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $authority = index $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-tls
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "podsane.labels" . | nindent 4 }}
  annotations:
    podsane/note: >-
      `helm template`, which Argo CD runs, makes a new certificate at each rendering. With such a tool, set
      certificate.source to cert-manager or to secret.
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- else if eq .Values.certificate.source "secret" }}
{{- $authority = required "certificate.source=secret needs certificate.caBundle" .Values.certificate.caBundle | b64enc }}
{{- else }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  commonName: {{ $name }}
  dnsNames: [{{ $host }}]
  {{- with .Values.certificate.extraIPs }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  issuerRef: {{ .Values.certificate.issuerRef | default (dict "kind" "Issuer" "name" $name) | toJson }}
{{- if not .Values.certificate.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}

{{- $writes := list "CREATE" "UPDATE" }}
{{- $sets := list
  (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "endpoints") "operations" $writes)
  (dict "apiGroups" (list "discovery.k8s.io") "apiVersions" (list "v1") "resources" (list "endpointslices") "operations" $writes) }}
{{- $others := list
  (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods/status") "operations" (list "UPDATE"))
  (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "services") "operations" $writes) }}
{{- /* Only a mutating webhook may return a patch, and it can deny too. */}}
{{- $registrations := ternary (dict "Mutating" $sets "Validating" $others) (dict "Validating" (concat $sets $others)) (eq .Values.mode "repair") }}

{{- $excluded := prepend .Values.webhook.excludedNamespaces .Release.Namespace }}
{{- if eq .Values.webhook.failurePolicy "Fail" }}
{{- /* `helm upgrade --reuse-values` from a chart without this value leaves it unset. */}}
{{- $startup := dig "startupNamespaces" (list "calico-system" "cert-manager" "kube-flannel" "tigera-operator") .Values.webhook }}
{{- $excluded = concat $excluded (list "kube-system") ($startup | default list) }}
{{- end }}
{{- /*
podsane reaches the API server through default/kubernetes, so the API server's writes to that Service and its
endpoints must not wait for podsane. Before 1.28 a registration can tell objects apart only by their labels. The
default namespace has a webhook of its own, so that those labels exempt nothing elsewhere.
*/}}
{{- $webhooks := list (dict "name" $host "operator" "NotIn" "namespaces" (append $excluded "default" | uniq)) }}
{{- if not (has "default" $excluded) }}
{{- $webhooks = append $webhooks (dict "name" (printf "default.%s" $host) "operator" "In" "namespaces" (list "default")) }}
{{- end }}
{{- range $type, $rules := $registrations }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $type }}WebhookConfiguration
metadata:
  name: {{ include "podsane.clusterName" $ }}
  labels:
    {{- include "podsane.labels" $ | nindent 4 }}
  {{- if not $authority }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  {{- range $webhooks }}
  - name: {{ .name }}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $.Values.webhook.failurePolicy }}
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    clientConfig:
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: /validate/podsane
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: {{ .operator }}
          values: {{ toJson .namespaces }}
    {{- if eq .operator "In" }}
    # The labels of the API server's Service, Endpoints and EndpointSlice, in that order.
    objectSelector:
      matchExpressions:
        - {key: provider, operator: NotIn, values: [kubernetes]}
        - {key: endpointslice.kubernetes.io/skip-mirror, operator: DoesNotExist}
        - {key: kubernetes.io/service-name, operator: NotIn, values: [kubernetes]}
    {{- end }}
    rules:
      {{- toYaml $rules | nindent 6 }}
  {{- end }}
{{- end }}
{{- end }}
