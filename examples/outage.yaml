# A model-written dump of an ordinary outage: both pods of shop/web run out of memory. shop/cart is healthy.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: node-a, uid: node-a-uid, creationTimestamp: "2026-03-01T08:00:00Z"}
  spec: {podCIDR: 10.244.1.0/24, podCIDRs: [10.244.1.0/24]}
  status:
    addresses: [{type: InternalIP, address: 192.0.2.11}]
    conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2026-03-01T08:00:00Z", lastHeartbeatTime: "2026-03-02T12:00:00Z"}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop, uid: web-deployment-uid, creationTimestamp: "2026-03-02T09:00:00Z"}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
        - name: app
          image: registry.example/web:1
          ports: [{name: http, containerPort: 8080}]
          resources: {limits: {memory: 128Mi}}
  status: {replicas: 2, readyReplicas: 0}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-6d5f8-k2x9p
    namespace: shop
    uid: web-k2x9p-uid
    labels: {app: web}
    creationTimestamp: "2026-03-02T09:00:00Z"
  spec:
    nodeName: node-a
    containers:
    - name: app
      image: registry.example/web:1
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {memory: 128Mi}}
  status:
    phase: Running
    hostIP: 192.0.2.11
    podIP: 10.244.1.21
    podIPs: [{ip: 10.244.1.21}]
    conditions: [{type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: "2026-03-02T11:52:00Z"}]
    containerStatuses:
    - name: app
      ready: false
      restartCount: 6
      state: {waiting: {reason: CrashLoopBackOff}}
      lastState: {terminated: {reason: OOMKilled, exitCode: 137, finishedAt: "2026-03-02T11:58:30Z"}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-6d5f8-w7m4q
    namespace: shop
    uid: web-w7m4q-uid
    labels: {app: web}
    creationTimestamp: "2026-03-02T09:00:00Z"
  spec:
    nodeName: node-a
    containers:
    - name: app
      image: registry.example/web:1
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {memory: 128Mi}}
  status:
    phase: Running
    hostIP: 192.0.2.11
    podIP: 10.244.1.22
    podIPs: [{ip: 10.244.1.22}]
    conditions: [{type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: "2026-03-02T11:52:00Z"}]
    containerStatuses:
    - name: app
      ready: false
      restartCount: 6
      state: {waiting: {reason: CrashLoopBackOff}}
      lastState: {terminated: {reason: OOMKilled, exitCode: 137, finishedAt: "2026-03-02T11:58:30Z"}}
- apiVersion: v1
  kind: Service
  metadata: {name: web, namespace: shop, uid: web-uid, creationTimestamp: "2026-03-02T09:00:00Z"}
  spec:
    clusterIP: 10.96.0.20
    ipFamilies: [IPv4]
    selector: {app: web}
    ports: [{name: http, port: 80, targetPort: http}]
- apiVersion: v1
  kind: Endpoints
  metadata: {name: web, namespace: shop, uid: web-endpoints-uid, creationTimestamp: "2026-03-02T09:00:00Z"}
  subsets:
  - ports: [{name: http, port: 8080}]
    notReadyAddresses:
    - ip: 10.244.1.21
      targetRef: {kind: Pod, namespace: shop, name: web-6d5f8-k2x9p, uid: web-k2x9p-uid}
    - ip: 10.244.1.22
      targetRef: {kind: Pod, namespace: shop, name: web-6d5f8-w7m4q, uid: web-w7m4q-uid}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata:
    name: web-bl7f7
    namespace: shop
    uid: web-slice-uid
    creationTimestamp: "2026-03-02T09:00:00Z"
    labels:
      endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io
      kubernetes.io/service-name: web
    ownerReferences: [{apiVersion: v1, kind: Service, name: web, uid: web-uid, controller: true}]
  addressType: IPv4
  ports: [{name: http, port: 8080}]
  endpoints:
  - addresses: [10.244.1.21]
    conditions: {ready: false, serving: false, terminating: false}
    nodeName: node-a
    targetRef: {kind: Pod, namespace: shop, name: web-6d5f8-k2x9p, uid: web-k2x9p-uid}
  - addresses: [10.244.1.22]
    conditions: {ready: false, serving: false, terminating: false}
    nodeName: node-a
    targetRef: {kind: Pod, namespace: shop, name: web-6d5f8-w7m4q, uid: web-w7m4q-uid}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cart, namespace: shop, uid: cart-deployment-uid, creationTimestamp: "2026-03-02T09:00:00Z"}
  spec:
    replicas: 1
    selector: {matchLabels: {app: cart}}
    template:
      metadata: {labels: {app: cart}}
      spec:
        containers:
        - name: app
          image: registry.example/cart:1
          ports: [{name: http, containerPort: 8080}]
          resources: {limits: {memory: 128Mi}}
  status: {replicas: 1, readyReplicas: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: cart-7c9b4-r5t8n
    namespace: shop
    uid: cart-r5t8n-uid
    labels: {app: cart}
    creationTimestamp: "2026-03-02T09:00:00Z"
  spec:
    nodeName: node-a
    containers:
    - name: app
      image: registry.example/cart:1
      ports: [{name: http, containerPort: 8080}]
      resources: {limits: {memory: 128Mi}}
  status:
    phase: Running
    hostIP: 192.0.2.11
    podIP: 10.244.1.23
    podIPs: [{ip: 10.244.1.23}]
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-02T09:00:10Z"}]
    containerStatuses: [{name: app, ready: true, restartCount: 0, state: {running: {startedAt: "2026-03-02T09:00:05Z"}}}]
- apiVersion: v1
  kind: Service
  metadata: {name: cart, namespace: shop, uid: cart-uid, creationTimestamp: "2026-03-02T09:00:00Z"}
  spec:
    clusterIP: 10.96.0.21
    ipFamilies: [IPv4]
    selector: {app: cart}
    ports: [{name: http, port: 80, targetPort: http}]
- apiVersion: v1
  kind: Endpoints
  metadata: {name: cart, namespace: shop, uid: cart-endpoints-uid, creationTimestamp: "2026-03-02T09:00:00Z"}
  subsets:
  - ports: [{name: http, port: 8080}]
    addresses:
    - ip: 10.244.1.23
      targetRef: {kind: Pod, namespace: shop, name: cart-7c9b4-r5t8n, uid: cart-r5t8n-uid}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata:
    name: cart-x4d2s
    namespace: shop
    uid: cart-slice-uid
    creationTimestamp: "2026-03-02T09:00:00Z"
    labels:
      endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io
      kubernetes.io/service-name: cart
    ownerReferences: [{apiVersion: v1, kind: Service, name: cart, uid: cart-uid, controller: true}]
  addressType: IPv4
  ports: [{name: http, port: 8080}]
  endpoints:
  - addresses: [10.244.1.23]
    conditions: {ready: true, serving: true, terminating: false}
    nodeName: node-a
    targetRef: {kind: Pod, namespace: shop, name: cart-7c9b4-r5t8n, uid: cart-r5t8n-uid}
