# A release's copy names its version and its module.
version: 0.1.0
name: podsane
displayName: podsane
createdAt: "2026-12-25T00:00:00Z"
description: Finds dead, duplicate and misordered pod addresses
license: Apache-2.0
containersImages:
- name: policy
  image: registry.example/podsane:v0.1.0
keywords: [endpoints, endpointslice, pod, service, dual-stack, networking]
install: |
  The policy reads Nodes, which Kubewarden's default chart does not grant. Apply `rbac.yaml` and then
  `policy.yaml` from `deploy/kubewarden` in podsane's repository.
annotations:
  kubewarden/mutation: "false"
  kubewarden/resources: Pod, Service, Endpoints, EndpointSlice
  kubewarden/contextAwareResources: |
    - {apiVersion: v1, kind: Pod}
    - {apiVersion: v1, kind: Node}
    - {apiVersion: v1, kind: Service}
  kubewarden/rules: |
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, endpoints, services], operations: [CREATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/status, endpoints, services], operations: [UPDATE]}
    - {apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices], operations: [CREATE, UPDATE]}
