apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podsane.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "podsane.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podsane.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "podsane.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: podsane
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - "--addr=::"
            - --port=3000
            - --probe-port=8081
            - --cert-file=/etc/podsane/tls/tls.crt
            - --key-file=/etc/podsane/tls/tls.key
            - --policies=/etc/podsane/policies/policies.yaml
            - --shutdown-delay=5s
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: reviews, containerPort: 3000}
            - {name: probes, containerPort: 8081}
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
            - {name: tls, mountPath: /etc/podsane/tls, readOnly: true}
            - {name: policies, mountPath: /etc/podsane/policies, readOnly: true}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: tls
          secret:
            secretName: {{ include "podsane.name" . }}-tls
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
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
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
    - {name: reviews, port: 443, targetPort: reviews}
    - {name: probes, port: 8081, targetPort: probes}
