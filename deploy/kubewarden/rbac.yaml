# What the policy reads through policy-server. Kubewarden's default chart grants all of it but Nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podsane-policy-server
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [""], resources: [pods, services], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podsane-policy-server
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podsane-policy-server}
subjects:
- {kind: ServiceAccount, namespace: kubewarden, name: policy-server}
