# monitor: allow everything, and report by warning, log and metric.
# protect: also deny a user's write that brings in an error.
# repair:  protect, and strip terminal pods from Endpoints and EndpointSlices.
mode: monitor

# The built-in policy's settings, as in policies.yaml.
settings: {}

# No image is published: build deploy/Dockerfile and push it where the cluster can pull it.
image:
  repository: podsane
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# More flags for `podsane serve`, such as --settle=2m.
extraArgs: []

# More volumes and their mounts, such as the authority for --client-ca-file.
extraVolumes: []
extraVolumeMounts: []

# Whoever reaches the review port can learn pod and node names from any namespace.
networkPolicy:
  enabled: false
  # Where the API servers' calls come from. Any other source reaches only the probes and metrics.
  reviewCIDRs: []

webhook:
  # With Fail, an outage of podsane stops endpoints and pod status from being written.
  failurePolicy: Ignore
  timeoutSeconds: 5
  # The release's own namespace is always excluded. The scan covers every namespace.
  excludedNamespaces: []

certificate:
  # chart: made at install, valid for ten years, and kept by `helm upgrade`.
  # cert-manager: for tools that only run `helm template`, which would make a new one each time.
  source: chart
  # For cert-manager, as in {kind: ClusterIssuer, name: internal}. Empty makes a self-signed Issuer.
  issuerRef: {}
  extraIPs: []

# Both need the Prometheus Operator's resource definitions.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}

# The limit fits 150,000 pods.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

priorityClassName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
