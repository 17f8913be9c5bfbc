apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: podsane
  annotations:
    io.kubewarden.policy.category: Networking
    io.kubewarden.policy.severity: high
spec:
  # A release's module, or where you pushed the output of `podsane export kubewarden`.
  module: registry://registry.example/podsane:v0.1.0
  # Kubewarden can move a policy from monitor to protect, but never back.
  mode: monitor
  mutating: false
  failurePolicy: Ignore
  backgroundAudit: true
  settings: {}
  contextAwareResources:
  - {apiVersion: v1, kind: Pod}
  - {apiVersion: v1, kind: Node}
  - {apiVersion: v1, kind: Service}
  # The audit scanner takes only rules that list CREATE and name no subresource, so those are apart.
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods, endpoints, services], operations: [CREATE]}
  - {apiGroups: [""], apiVersions: [v1], resources: [pods/status, endpoints, services], operations: [UPDATE]}
  - {apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices], operations: [CREATE, UPDATE]}
