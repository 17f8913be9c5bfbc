use podsane_rules::{Coverage, Kind};
use serde_json::{Value, json};

use crate::host::{cases, input};
use crate::objects::*;

fn new_api_event(count: u32) -> Value {
    let event = object("events.k8s.io/v1", "Event", "web-0.1").with("/reason", "SandboxChanged");
    event.with("/regarding", target("web-0")).with("/series/count", count)
}

fn stopped(id: &str) -> Value {
    sandbox(id, IP).with("/state", "SANDBOX_NOTREADY")
}

cases! { sandbox_churn:
    fires_for_rebuilds: input([web().unready(), event("SandboxChanged", 3)]) => ["Warning Pod shop/web-0"];
    fires_for_failures: input([web().unready(), event("FailedCreatePodSandBox", 10)]) => ["Warning Pod shop/web-0"];
    fires_for_sandboxes:
        input(["a", "b", "c", "d", "e"].map(stopped).into_iter().chain([web().unready()])) => ["Warning Pod shop/web-0"];
    reads_the_new_event_api: input([web().unready(), new_api_event(3)]) => ["Warning Pod shop/web-0"];
    counts_an_event_of_both_apis_once: input([web().unready(), event("SandboxChanged", 2), new_api_event(2)]) => [];
    informs_when_ready: input([web(), event("SandboxChanged", 3)]) => ["Info Pod shop/web-0"];
    informs_when_gone: input([bystander(), event("SandboxChanged", 3)]) => ["Info Pod shop/web-0"];
    informs_when_replaced:
        input([web().unready().with("/metadata/uid", "new"), event("SandboxChanged", 3)]) => ["Info Pod shop/web-0"];
    spares_few_failures: input([web().unready(), event("FailedCreatePodSandBox", 9)]) => [];
    spares_other_events: input([web().unready(), event("BackOff", 99)]) => [];
}

cases! { leaked_sandbox:
    fires_without_a_pod: input([bystander(), sandbox("a", IP)]).complete() => ["Error Sandbox shop/web-0"];
    warns_in_an_inferred_scope: input([bystander(), sandbox("a", IP)]) => ["Warning Sandbox shop/web-0"];
    fires_for_another_uid: input([web().with("/metadata/uid", "new"), sandbox("a", IP)]) => ["Error Sandbox shop/web-0"];
    fires_for_a_terminal_pod: input([web().evicted(), sandbox("a", IP)]) => ["Error Sandbox shop/web-0"];
    fires_for_an_older_one:
        input([web(), sandbox("b", OTHER_IP), sandbox("a", IP).with("/attempt", 1)]) => ["Error Sandbox shop/web-0"];
    waits_to_settle: input([bystander(), sandbox("a", IP).with("/createdAt", JUST_NOW)]) => ["Info Sandbox shop/web-0"];
    spares_the_current_one: input([web(), stopped("a"), sandbox("b", IP).with("/attempt", 1)]) => [];
    spares_stopped_sandboxes: input([bystander(), stopped("a")]) => [];
    spares_static_pods: input([bystander(), sandbox("a", IP).with("/configSource", "file")]) => [];
    spares_a_mirror_pods_sandbox: input([
        web().with("/metadata/uid", "api").annotate("kubernetes.io/config.mirror", "uid-web-0"),
        sandbox("a", IP).with("/configSource", ()),
    ]) => [];
    spares_namespaces_out_of_scope: input([stranger(), sandbox("a", IP)]) => [];
    is_skipped_without_evidence: input([web()]) => [];
}

cases! { sandbox_ip_mismatch:
    fires: input([web(), sandbox("a", OTHER_IP)]) => ["Error Pod shop/web-0"];
    waits_to_settle: input([web(), sandbox("a", OTHER_IP).with("/createdAt", JUST_NOW)]) => ["Info Pod shop/web-0"];
    spares_the_host_network: input([web().host_network(), sandbox("a", OTHER_IP)]) => [];
    spares_extra_addresses: input([web(), sandbox("a", IP).with("/addresses", json!([IP6, IP]))]) => [];
    spares_another_pods_sandbox: input([web().with("/metadata/uid", "new"), sandbox("a", OTHER_IP)]) => [];
    is_skipped_without_inspection:
        input([web(), sandbox("a", IP).with("/inspected", false).with("/addresses", json!([]))]) => [];
}

cases! { leaked_ipam_lease:
    fires_for_a_sandbox_that_is_gone:
        input([web(), sandbox("a", IP), lease(IP, "a"), lease(OTHER_IP, "gone")]) => ["Warning IPLease 10.244.1.11"];
    fires_for_an_empty_lease:
        input([web(), node(), sandbox("a", IP), lease(OTHER_IP, "")]) => ["Warning IPLease 10.244.1.11"];
    fires_by_pods_without_sandboxes:
        input([web(), lease(IP, "a"), lease(OTHER_IP, "b")]) => ["Warning IPLease 10.244.1.11"];
    fires_by_range_alone: input([web().evicted(), node(), lease(IP, "a")]) => ["Warning IPLease 10.244.1.10"];
    spares_a_stopped_sandbox: input([web(), stopped("a"), lease(IP, "a")]) => [];
    spares_another_network:
        input([web(), node(), sandbox("a", IP), lease("10.88.0.2", "x").with("/network", "podman")]) => [];
    spares_a_live_pod_that_the_evidence_leaves_out:
        input([web(), pod("web-1", &[OTHER_IP]), sandbox("a", IP), lease(IP, "a"), lease(OTHER_IP, "b")]) => [];
    spares_what_other_namespaces_may_use:
        input([web(), lease(IP, "a"), lease(OTHER_IP, "b")]).covering(Kind::Pod, Coverage::Namespaces(vec!["shop".into()])) => [];
}

#[test]
fn a_lease_is_called_unused_without_doubt_only_when_all_pods_are_there() {
    let partial = input([web(), lease(IP, "a"), lease(OTHER_IP, "b")]);
    assert!(partial.findings("leaked-ipam-lease")[0].message.ends_with("unless the input leaves that pod out"));
    assert!(partial.complete().findings("leaked-ipam-lease")[0].message.ends_with("no live pod there has it"));
}
