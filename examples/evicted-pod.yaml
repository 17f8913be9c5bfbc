# A model-written dump, in the shape that Kubernetes 1.23.6 leaves behind: shop/web-0 was evicted, its Service
# still publishes its address, and billing/ledger-0 has that address now.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: node-a, uid: node-a-uid, creationTimestamp: "2026-03-01T08:00:00Z"}
  spec: {podCIDR: 10.244.1.0/24, podCIDRs: [10.244.1.0/24]}
  status:
    addresses: [{type: InternalIP, address: 192.0.2.11}]
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-01T08:00:00Z"}]
- apiVersion: v1
  kind: Pod
  metadata: {name: web-0, namespace: shop, uid: web-0-uid, labels: {app: web}, creationTimestamp: "2026-03-02T09:00:00Z"}
  spec:
    nodeName: node-a
    containers: [{name: app, image: registry.example/web:1}]
  status:
    phase: Failed
    reason: Evicted
    hostIP: 192.0.2.11
    podIP: 10.244.1.10
    podIPs: [{ip: 10.244.1.10}]
    conditions: [{type: Ready, status: "False", lastTransitionTime: "2026-03-02T11:40:00Z"}]
- apiVersion: v1
  kind: Pod
  metadata: {name: ledger-0, namespace: billing, uid: ledger-0-uid, labels: {app: ledger}, creationTimestamp: "2026-03-02T11:55:00Z"}
  spec:
    nodeName: node-a
    containers: [{name: app, image: registry.example/ledger:1}]
  status:
    phase: Running
    hostIP: 192.0.2.11
    podIP: 10.244.1.10
    podIPs: [{ip: 10.244.1.10}]
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T11:55:04Z"}]
- apiVersion: v1
  kind: Service
  metadata: {name: web, namespace: shop, uid: web-uid, creationTimestamp: "2026-03-02T09:00:00Z"}
  spec:
    clusterIP: 10.96.0.20
    ipFamilies: [IPv4]
    publishNotReadyAddresses: true
    selector: {app: web}
    ports: [{name: http, port: 80, targetPort: 8080}]
- apiVersion: v1
  kind: Endpoints
  metadata: {name: web, namespace: shop, uid: web-endpoints-uid, creationTimestamp: "2026-03-02T09:00:00Z"}
  subsets:
  - addresses:
    - ip: 10.244.1.10
      targetRef: {kind: Pod, namespace: shop, name: web-0, uid: web-0-uid}
    ports: [{name: http, port: 8080}]
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata:
    name: web-89tf7
    namespace: shop
    uid: web-slice-uid
    creationTimestamp: "2026-03-02T09:00:00Z"
    labels:
      endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io
      kubernetes.io/service-name: web
    ownerReferences: [{apiVersion: v1, kind: Service, name: web, uid: web-uid, controller: true}]
  addressType: IPv4
  endpoints:
  - addresses: [10.244.1.10]
    conditions: {ready: true}
    targetRef: {kind: Pod, namespace: shop, name: web-0, uid: web-0-uid}
  ports: [{name: http, port: 8080}]
