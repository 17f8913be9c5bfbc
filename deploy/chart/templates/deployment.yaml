{{- $webhook := include "podsane.hasWebhook" . -}}
{{- $reviewPort := include "podsane.reviewPort" . -}}
{{- $probePort := include "podsane.probePort" . -}}
{{- if and (not $webhook) (ne .Values.mode "monitor") }}
{{- fail (printf "mode %s acts on reviews, so it needs webhook.enabled" .Values.mode) }}
{{- end }}
{{- if and $webhook (eq $reviewPort $probePort) }}
{{- fail "webhook.port and probePort must differ" }}
{{- end }}
{{- if and $webhook .Values.hostNetwork (eq $reviewPort "10250") }}
{{- fail "with hostNetwork, webhook.port cannot be 10250, which is the kubelet's" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  # A new pod cannot start on a node where an old one holds the ports.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "podsane.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels := include "podsane.labels" . | fromYaml }}
        {{- range $key, $value := merge $labels (.Values.podLabels | default dict) }}
        {{ $key }}: {{ include "podsane.text" $value | quote }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "podsane.name" . }}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: podsane
          image: {{ include "podsane.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - "--addr=::"
            - --probe-port={{ $probePort }}
            - --policies=/etc/podsane/policies/policies.yaml
            {{- if $webhook }}
            - --port={{ $reviewPort }}
            - --cert-file=/etc/podsane/tls/tls.crt
            - --key-file=/etc/podsane/tls/tls.key
            - --shutdown-delay=5s
            {{- else }}
            - --scan-only
            {{- end }}
            {{- if .Values.logAddresses }}
            - --log-addresses
            {{- end }}
            {{- if (.Values.events).enabled }}
            - --events
            {{- end }}
            {{- if (.Values.reports).enabled }}
            - --reports={{ include "podsane.clusterName" . }}
            {{- end }}
            {{- if (.Values.resync).enabled }}
            - --resync={{ if .Values.resync.dryRun }}dry-run{{ else }}apply{{ end }}
            - --resync-rate={{ .Values.resync.patchesPerMinute | default 10 }}
            {{- end }}
            {{- if include "podsane.needsLease" . }}
            - --lease={{ .Release.Namespace }}/{{ include "podsane.name" . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: PODSANE_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          ports:
            {{- if $webhook }}
            - {name: reviews, containerPort: {{ $reviewPort }}}
            {{- end }}
            - {name: probes, containerPort: {{ $probePort }}}
          # The policy is compiled before the ports open.
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readiness, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            {{- if $webhook }}
            - {name: tls, mountPath: /etc/podsane/tls, readOnly: true}
            {{- end }}
            - {name: policies, mountPath: /etc/podsane/policies, readOnly: true}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- if $webhook }}
        - name: tls
          secret:
            {{- if eq .Values.certificate.source "secret" }}
            secretName: {{ required "certificate.source=secret needs certificate.secretName" .Values.certificate.secretName | quote }}
            {{- else }}
            secretName: {{ include "podsane.name" . }}-tls
            {{- end }}
        {{- end }}
        - name: policies
          configMap:
            name: {{ include "podsane.name" . }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "podsane.selector" . | nindent 14 }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "podsane.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "podsane.selector" . | nindent 4 }}
  ports:
    {{- if $webhook }}
    - {name: reviews, port: 443, targetPort: reviews}
    {{- end }}
    - {name: probes, port: 8081, targetPort: probes}
