# monitor: allow everything, and report by warning, log and metric.
# protect: also deny a user's write that brings in an error.
# repair:  protect, and strip terminal pods from Endpoints and EndpointSlices.
mode: monitor

# The built-in policy's settings, as in policies.yaml.
settings: {}

# A released chart names its release's image. From a checkout, build deploy/Dockerfile and set the repository.
image:
  repository: podsane
  # Empty is the chart's appVersion.
  tag: ""
  # As in sha256:..., which the tag then only describes.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Log a line when a pod takes or releases an address, so that your log store can tell who had one at any time.
logAddresses: false

# More flags for `podsane serve`, such as --settle=2m.
extraArgs: []

# More volumes and their mounts, such as the authority for --client-ca-file.
extraVolumes: []
extraVolumeMounts: []

# Whoever reaches the review port can test whether an address is in use, and can add reviews to the log.
networkPolicy:
  enabled: false
  # Where the API servers' calls come from. Any other source reaches only the probes and metrics.
  reviewCIDRs: []

webhook:
  # false only scans: there is no registration, review port or certificate, and no write waits for podsane.
  enabled: true
  # The control plane of a private GKE cluster reaches only ports 443 and 10250. Use 10250 there.
  port: 3000
  # With Fail, an outage of podsane stops endpoints and pod status from being written.
  failurePolicy: Ignore
  timeoutSeconds: 5
  # The release's own namespace is always excluded. The scan covers every namespace.
  excludedNamespaces: []
  # Also excluded with Fail: what must be running before podsane can start, such as the network plugin.
  # kube-system is always one of them.
  startupNamespaces: [calico-system, cert-manager, kube-flannel, tigera-operator]

# For /healthz, /readiness and /metrics.
probePort: 8081

# For a control plane that cannot reach pod addresses. Both ports must then be free on the node.
hostNetwork: false

# Each of these three adds its own permissions to write. One replica writes, chosen by a Lease.
events:
  # A Kubernetes Event on the object of each finding.
  enabled: false
reports:
  # An OpenReports Report in each namespace that has findings. Needs the openreports.io resource definitions.
  enabled: false
resync:
  # Label a Service whose endpoints are stale, so that the controllers write them again.
  enabled: false
  # Only log what would be labelled. This needs no permission to patch Services, and gets none.
  dryRun: false
  patchesPerMinute: 10

certificate:
  # chart:        made at install, valid for ten years, and kept by `helm upgrade`.
  # cert-manager: issued by cert-manager.
  # secret:       your own, in secretName and caBundle below.
  # Do not use chart with Argo CD or another tool that runs `helm template`: each rendering makes a new certificate.
  source: chart
  # For secret: a kubernetes.io/tls Secret for the name SERVICE.NAMESPACE.svc, and its authority in PEM.
  secretName: ""
  caBundle: ""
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

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# The limit fits 150,000 pods. podsane reads it, and keeps its policies below it.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

priorityClassName: ""
podAnnotations: {}
podLabels: {}
affinity: {}
nodeSelector: {}
tolerations: []
