//! Small, healthy objects for a test to spoil. All are in namespace `shop` and long settled.

use serde_json::{Value, json};

pub const LONG_AGO: &str = "2026-03-02T09:00:00Z";
pub const AN_HOUR_AGO: &str = "2026-03-02T11:00:00Z";
pub const JUST_NOW: &str = "2026-03-02T11:59:55Z";
/// 2026-03-02T12:00:00Z.
pub const NOW: i64 = 1_772_452_800;
pub const IP: &str = "10.244.1.10";
pub const OTHER_IP: &str = "10.244.1.11";
pub const IP6: &str = "fd00:10::a";

pub trait Edit: Sized {
    /// Sets the field at a JSON pointer, making the objects on the way.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Value;

    fn label(self, key: &str, value: &str) -> Value {
        self.with(
            &format!("/metadata/labels/{}", key.replace('/', "~1")),
            value,
        )
    }

    fn annotate(self, key: &str, value: &str) -> Value {
        self.with(
            &format!("/metadata/annotations/{}", key.replace('/', "~1")),
            value,
        )
    }

    fn namespace(self, name: impl Into<Value>) -> Value {
        self.with("/metadata/namespace", name)
    }

    fn owner(self, kind: &str, name: &str) -> Value {
        self.with(
            "/metadata/ownerReferences",
            json!([{"kind": kind, "name": name, "uid": format!("uid-{name}")}]),
        )
    }

    fn fresh(self) -> Value {
        self.with("/metadata/creationTimestamp", JUST_NOW)
    }

    fn named(self, name: &str) -> Value {
        self.with("/metadata/name", name)
    }

    fn version(self, version: u32) -> Value {
        self.with("/metadata/resourceVersion", version.to_string())
    }

    /// A pod's or a node's readiness changed at `time`.
    fn turned(self, time: &str) -> Value {
        self.with("/status/conditions/0/lastTransitionTime", time)
    }

    /// A pod that is on its node, and has no address yet.
    fn waiting(self) -> Value {
        let pod = self
            .unready()
            .with("/status/phase", "Pending")
            .with("/status/podIP", ())
            .with("/status/podIPs", ());
        pod.with(
            "/status/containerStatuses",
            json!([{"name": "app", "state": {"waiting": {"reason": "ContainerCreating"}}}]),
        )
    }

    fn terminating(self) -> Value {
        self.with("/metadata/deletionTimestamp", LONG_AGO)
    }

    fn manifest(self) -> Value {
        self.with("/metadata/uid", ())
            .with("/metadata/creationTimestamp", ())
            .with("/status", ())
    }

    fn unready(self) -> Value {
        self.with("/status/conditions/0/status", "False")
    }

    fn evicted(self) -> Value {
        self.unready()
            .with("/status/phase", "Failed")
            .with("/status/reason", "Evicted")
    }

    fn host_network(self) -> Value {
        self.with("/spec/hostNetwork", true)
    }

    fn managed_by(self, writer: &str) -> Value {
        self.label("endpointslice.kubernetes.io/managed-by", writer)
    }

    fn of_vcluster(self) -> Value {
        self.label("vcluster.loft.sh/controlled-by", "vcluster")
    }

    fn mirror(self) -> Value {
        self.managed_by("endpointslicemirroring-controller.k8s.io")
    }
}

impl Edit for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Value {
        *pointer
            .split('/')
            .skip(1)
            .fold(&mut self, |field, key| match key.parse::<usize>() {
                Ok(index) => &mut field[index],
                Err(_) => &mut field[key.replace("~1", "/")],
            }) = value.into();
        self
    }
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "shop", "uid": format!("uid-{name}"), "creationTimestamp": LONG_AGO});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": "app:1", "ports": [{"name": "http", "containerPort": 8080}]}]})
}

pub fn pod(name: &str, ips: &[&str]) -> Value {
    let status = json!({
        "phase": "Running", "hostIP": "192.0.2.1", "podIP": ips.first(),
        "podIPs": ips.iter().map(|ip| json!({"ip": ip})).collect::<Value>(),
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}],
    });
    let pod = object("v1", "Pod", name)
        .label("app", "web")
        .with("/spec", pod_spec());
    pod.with("/spec/nodeName", "node-a").with("/status", status)
}

/// The pod that [`endpoints`] and [`slice`] list.
pub fn web() -> Value {
    pod("web-0", &[IP])
}

/// A pod of another namespace that has the address of [`web`].
pub fn stranger() -> Value {
    pod("ledger-0", &[IP]).namespace("billing")
}

/// A pod that only brings its namespace into scope.
pub fn bystander() -> Value {
    pod("other", &["10.244.1.99"]).label("app", "other")
}

pub fn node() -> Value {
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}, {"type": "Hostname", "address": "node-a"}],
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}],
    });
    object("v1", "Node", "node-a")
        .namespace(())
        .with("/spec/podCIDRs", json!(["10.244.1.0/24"]))
        .with("/status", status)
}

pub fn lost_node() -> Value {
    node().with("/status/conditions/0/status", "Unknown")
}

pub fn simulated_node() -> Value {
    node().annotate("kwok.x-k8s.io/node", "fake")
}

pub fn service() -> Value {
    let spec = json!({
        "selector": {"app": "web"}, "clusterIP": "10.96.0.5", "ipFamilies": ["IPv4"],
        "ports": [{"name": "http", "port": 80, "targetPort": "http"}],
    });
    object("v1", "Service", "web").with("/spec", spec)
}

pub fn selectorless() -> Value {
    service().with("/spec/selector", ())
}

pub fn target(pod: &str) -> Value {
    json!({"kind": "Pod", "namespace": "shop", "name": pod, "uid": format!("uid-{pod}")})
}

pub fn endpoints_of(ip: &str, target: Value) -> Value {
    let subset = json!({"addresses": [{"ip": ip, "targetRef": target}], "ports": [{"name": "http", "port": 8080}]});
    object("v1", "Endpoints", "web").with("/subsets", json!([subset]))
}

pub fn endpoints() -> Value {
    endpoints_of(IP, target("web-0"))
}

pub fn slice_of(ip: &str, target: Value) -> Value {
    object("discovery.k8s.io/v1", "EndpointSlice", "web-x")
        .label("kubernetes.io/service-name", "web")
        .managed_by("endpointslice-controller.k8s.io")
        .with("/addressType", "IPv4")
        .with(
            "/endpoints",
            json!([{"addresses": [ip], "targetRef": target}]),
        )
        .with("/ports", json!([{"name": "http", "port": 8080}]))
}

pub fn slice() -> Value {
    slice_of(IP, target("web-0"))
}

pub fn hand_written(ip: &str) -> Value {
    slice_of(ip, Value::Null).managed_by("staff").manifest()
}

pub fn third_party(slice: Value) -> Value {
    slice.managed_by("endpointslice-mesh-controller.cilium.io")
}

/// An object of a custom kind, with the fields of `rest`.
pub fn custom(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let fields = rest.as_object().unwrap().iter();
    fields.fold(object(api_version, kind, name), |object, (key, value)| {
        object.with(&format!("/{key}"), value.clone())
    })
}

pub fn template() -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": pod_spec()})
}

pub fn deployment() -> Value {
    object("apps/v1", "Deployment", "web")
        .with("/spec/template", template())
        .manifest()
}

/// The Deployment of [`web`], as a cluster has it.
pub fn wanting(replicas: u32) -> Value {
    object("apps/v1", "Deployment", "web").with(
        "/spec",
        json!({"replicas": replicas, "template": template()}),
    )
}

pub fn over_quota() -> Value {
    let failure = json!({
        "type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "exceeded quota: compute",
        "lastTransitionTime": AN_HOUR_AGO,
    });
    wanting(3).with("/status/conditions", json!([failure]))
}

pub fn out_of_memory() -> Value {
    let killed = json!({"reason": "OOMKilled", "exitCode": 137, "startedAt": "2026-03-02T11:59:00Z", "finishedAt": JUST_NOW});
    let status = json!({
        "name": "app", "restartCount": 41, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": killed},
    });
    web()
        .unready()
        .with("/status/containerStatuses", json!([status]))
}

pub fn job() -> Value {
    let template = template()
        .with("/spec/containers/0/ports", ())
        .label("role", "migration");
    object("batch/v1", "Job", "migrate")
        .with("/spec/template", template)
        .manifest()
}

pub fn event(reason: &str, count: u32) -> Value {
    object("v1", "Event", "web-0.1")
        .with("/involvedObject", target("web-0"))
        .with("/reason", reason)
        .with("/count", count)
}

pub fn sandbox(id: &str, ip: &str) -> Value {
    json!({
        "apiVersion": "podsane/v1", "kind": "Sandbox", "metadata": {"name": id}, "source": "node-a", "id": id,
        "pod": target("web-0"), "attempt": 0, "state": "SANDBOX_READY", "createdAt": "2026-03-02T09:00:00.123456789Z",
        "configSource": "api", "inspected": true, "addresses": [ip], "hostNetwork": false,
    })
}

pub fn lease(ip: &str, sandbox: &str) -> Value {
    json!({
        "apiVersion": "podsane/v1", "kind": "IPLease", "metadata": {"name": ip}, "source": "node-a",
        "network": "bridge", "address": ip, "sandboxId": sandbox,
    })
}

pub fn unready_slice() -> Value {
    slice().with("/endpoints/0/conditions/ready", false)
}

pub fn publishing() -> Value {
    service().with("/spec/publishNotReadyAddresses", true)
}

pub fn ip_pool(range: &str) -> Value {
    custom(
        "crd.projectcalico.org/v1",
        "IPPool",
        "pods",
        json!({"spec": {"cidr": range}}),
    )
    .namespace(())
}

/// A block of Calico's in which `ip` is the tunnel address of [`node`].
pub fn tunnel_block(ip: &str) -> Value {
    let owner = json!({"node": "node-a", "type": "ipipTunnelAddress"});
    let spec = json!({"cidr": format!("{ip}/32"), "allocations": [0], "attributes": [{"secondary": owner}]});
    custom(
        "crd.projectcalico.org/v1",
        "IPAMBlock",
        "b",
        json!({"spec": spec}),
    )
}
