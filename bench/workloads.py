"""Workloads and their pods. Each workload has its own containers, volumes, labels and annotations."""

import json
import time
from dataclasses import dataclass, field
from functools import cached_property

from dice import WORDS, Dice, Json

SIDECAR_PORTS = {"mesh": 15090, "exporter": 9102, "logs": None}


def timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def node_ips(node: int) -> list[str]:
    return [f"172.{16 + (node >> 15)}.{node >> 7 & 255}.{(node & 127) + 1}", f"fd00:1::{node + 1:x}"]


@dataclass
class Pod:
    name: str
    uid: str
    node: int
    ips: list[str]
    created: int
    phase: str

    @property
    def ipv4(self) -> str:
        return next(ip for ip in self.ips if "." in ip)

    @property
    def is_running(self) -> bool:
        return self.phase == "Running"


@dataclass
class Workload:
    kind: str
    name: str
    namespace: str
    labels: dict[str, str]
    seed: int
    has_service: bool
    pods: list[Pod] = field(default_factory=list)

    @property
    def port(self) -> int:
        return (80, 3000, 5432, 8080, 8443)[self.seed % 5]

    @property
    def is_on_host(self) -> bool:
        return self.kind == "DaemonSet" and self.name != "log-shipper"

    @cached_property
    def template(self) -> Json:
        """The annotations and the spec that its pods share."""
        dice = Dice(self.seed)
        spec = pod_spec(dice, self)
        annotations = {
            "checksum/config": dice.digest(),
            "example.com/logs": json.dumps([{"service": self.name, "source": dice.word()}]),
            "example.com/summary": dice.word(dice.randint(3, 16), " "),
            "prometheus.io/scrape": "true",
        }
        return {"annotations": dice.some(0.3, annotations), "spec": spec}


def variable(dice: Dice) -> Json:
    name = dice.word(2, "_").upper()
    sources: list[Json] = [
        {"value": dice.word(2)},
        {"value": str(dice.randrange(9999))},
        {"value": f"https://{dice.word(2)}.example.com/v1"},
        {"valueFrom": {"secretKeyRef": {"key": dice.word(), "name": dice.word(2)}}},
        {"valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}},
    ]
    return {"name": name} | dice.choice(sources)


def probe(dice: Dice, port: int | None) -> Json:
    actions: list[Json] = [
        {"httpGet": {"path": f"/{dice.word()}", "port": port, "scheme": "HTTP"}},
        {"tcpSocket": {"port": port}},
        {"exec": {"command": ["/bin/check", dice.word()]}},
    ]
    action = dice.choice(actions)
    period = dice.choice([5, 10, 30])
    return action | {"failureThreshold": 3, "periodSeconds": period, "successThreshold": 1, "timeoutSeconds": 1}


def volume(dice: Dice, name: str) -> Json:
    sources: list[Json] = [
        {"emptyDir": {}},
        {"configMap": {"defaultMode": 420, "name": dice.word(2)}},
        {"secret": {"defaultMode": 420, "secretName": dice.word(2)}},
    ]
    return {"name": name} | dice.choice(sources)


def container(dice: Dice, name: str, port: int | None, volumes: list[Json]) -> Json:
    spec: Json = {"ports": [{"containerPort": port, "name": name, "protocol": "TCP"}]} if port else {}
    probes = dict.fromkeys(["livenessProbe", "readinessProbe"], probe(dice, port))
    spec |= dice.some(0.6 if port else 0, probes)
    optional = {
        "args": [f"--{dice.word(2)}={dice.randrange(99)}" for _ in range(dice.randint(1, 8))],
        "command": ["/bin/sh", "-c", f'set -e\necho "starting {name}"\nexec /app/{dice.word()} "$@"\n'],
        "envFrom": [{"configMapRef": {"name": dice.word(2)}}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec |= dice.some(0.3, optional)
    spec |= dice.some(0.8, {"env": [variable(dice) for _ in range(dice.choice([1, 2, 4, 7, 12, 25]))]})
    image = f"registry.example.com/{dice.word(2, '/')}:v{dice.randrange(9)}.{dice.randrange(40)}"
    resources = {"limits": {"memory": f"{64 << dice.randrange(6)}Mi"}, "requests": {"cpu": "100m"}}
    return spec | {
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "name": name,
        "resources": dice.some(0.7, resources),
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "volumeMounts": [
            {"mountPath": f"/etc/{each['name']}", "name": each["name"]} for each in volumes if dice.random() < 0.6
        ],
    }


def pod_spec(dice: Dice, workload: Workload) -> Json:
    is_job = workload.kind == "Job"
    volumes = [volume(dice, name) for name in dice.sample(WORDS, dice.randrange(5))]
    ports = {"main": workload.port} | dice.some(0 if is_job else 0.2, SIDECAR_PORTS)
    spec: Json = {
        "containers": [container(dice, name, port, volumes) for name, port in ports.items()],
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": True,
        "preemptionPolicy": "PreemptLowerPriority",
        "priority": 0,
        "restartPolicy": "Never" if is_job else "Always",
        "schedulerName": "default-scheduler",
        "securityContext": dice.some(0.4, {"fsGroup": 2000, "runAsNonRoot": True}),
        "serviceAccountName": workload.name,
        "terminationGracePeriodSeconds": 30,
        "volumes": volumes,
        "tolerations": [
            {"effect": "NoExecute", "key": f"node.kubernetes.io/{key}", "operator": "Exists", "tolerationSeconds": 300}
            for key in ("not-ready", "unreachable")
        ],
    }
    spread = {
        "labelSelector": {"matchLabels": workload.labels},
        "maxSkew": 1,
        "topologyKey": "topology.kubernetes.io/zone",
        "whenUnsatisfiable": "ScheduleAnyway",
    }
    optional = {
        "imagePullSecrets": [{"name": "registry"}],
        "initContainers": [container(dice, "init", None, volumes)],
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "topologySpreadConstraints": [spread],
    }
    spec |= dice.some(0.25, optional)
    if workload.is_on_host:
        spec["hostNetwork"] = True
    return spec


def token_volume(dice: Dice) -> Json:
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
    ]
    return {"name": f"kube-api-access-{dice.suffix()}", "projected": {"defaultMode": 420, "sources": sources}}


def container_status(dice: Dice, spec: Json, pod: Pod, is_running: bool) -> Json:
    started = timestamp(pod.created + 4)
    restarts = dice.choice([0] * 9 + [3]) * is_running
    ended = {"exitCode": 0, "finishedAt": started, "reason": "Completed", "startedAt": started}
    return {
        "containerID": f"containerd://{dice.digest()}",
        "image": spec["image"],
        "imageID": f"{spec['image']}@sha256:{Dice(spec['image']).digest()}",
        "lastState": {"terminated": ended} if restarts else {},
        "name": spec["name"],
        "ready": is_running or spec["name"] == "init",
        "restartCount": restarts,
        "started": is_running,
        "state": {"running": {"startedAt": started}} if is_running else {"terminated": ended},
    }


def pod_status(dice: Dice, spec: Json, pod: Pod) -> Json:
    conditions = {
        "PodReadyToStartContainers": pod.is_running,
        "Initialized": True,
        "Ready": pod.is_running,
        "ContainersReady": pod.is_running,
        "PodScheduled": True,
    }
    since = timestamp(pod.created + 5)
    status: Json = {
        "conditions": [
            {"lastProbeTime": None, "lastTransitionTime": since, "status": str(holds), "type": kind}
            for kind, holds in conditions.items()
        ],
        "containerStatuses": [container_status(dice, each, pod, pod.is_running) for each in spec["containers"]],
        "hostIP": node_ips(pod.node)[0],
        "hostIPs": [{"ip": ip} for ip in node_ips(pod.node)],
        "phase": pod.phase,
        "podIP": pod.ips[0],
        "podIPs": [{"ip": ip} for ip in pod.ips],
        "qosClass": "Burstable",
        "startTime": timestamp(pod.created),
    }
    if pod.phase == "Failed":
        status["reason"] = "Evicted"
    if "initContainers" in spec:
        status["initContainerStatuses"] = [container_status(dice, each, pod, False) for each in spec["initContainers"]]
    return status
