//! The maps here are model-written, after Cilium's `api/v1/models` and `Frontend.ToModel`.

use serde_json::{Value, json};

use super::{fixture, objects, problems, read_folder, read_named};

fn entry(spec: Value) -> Value {
    json!({"spec": spec, "status": {"realized": spec}})
}

fn frontend(ip: &str, service_type: &str, backends: Value) -> Value {
    entry(json!({
        "backend-addresses": backends,
        "flags": {"name": "web", "namespace": "shop", "type": service_type, "extTrafficPolicy": "Cluster"},
        "frontend-address": {"ip": ip, "port": 80, "protocol": "TCP", "scope": "external"},
        "id": 4,
    }))
}

fn backend(ip: &str, state: &str) -> Value {
    json!({"ip": ip, "port": 8080, "protocol": "TCP", "nodeName": "node-a", "state": state, "weight": 100})
}

fn map() -> String {
    fixture("cilium/service-list.json")
}

fn services(entries: Value) -> Vec<Value> {
    let input = read_folder(&[("node-a/map.md", &format!("{entries:#}"))]);
    assert_eq!(problems(&input), "");
    objects(&input)
}

#[test]
fn a_frontend_becomes_a_proxy_service() {
    let expected = json!({
        "apiVersion": "podsane/v1", "kind": "ProxyService", "metadata": {"name": "node-a/map 10.96.0.10:80/TCP"},
        "source": "node-a", "mode": "cilium", "address": "10.96.0.10", "port": 80, "protocol": "TCP", "service": "shop/web",
        "backends": [
            {"address": "10.244.1.10", "port": 8080, "state": "active"},
            {"address": "10.244.1.11", "port": 8080, "state": "terminating"},
        ],
    });
    let pasted = format!(
        "$ kubectl -n kube-system exec ds/cilium -- cilium-dbg service list -o json\n\
         Defaulted container \"cilium-agent\" out of: cilium-agent, config (init)\n{}me@host:~$ ",
        map()
    );
    for text in [
        map(),
        pasted.replace('\n', "\r\n"),
        pasted,
        map().replace(['\n', ' '], ""),
    ] {
        assert_eq!(
            objects(&read_folder(&[("node-a/map", &text)])),
            std::slice::from_ref(&expected),
            "{text}"
        );
    }
}

#[test]
fn an_old_agent_shows_no_protocol_state_or_name() {
    let spec = json!({
        "backend-addresses": [{"ip": "10.244.1.10", "port": 8080}],
        "frontend-address": {"ip": "10.96.0.10", "port": 80},
    });
    let service = &services(json!([entry(spec)]))[0];
    assert_eq!(
        service["backends"],
        json!([{"address": "10.244.1.10", "port": 8080}])
    );
    assert!(
        service["protocol"].is_null() && service["service"].is_null(),
        "{service}"
    );
}

#[test]
fn what_is_not_an_address_of_this_clusters_services_is_left_out() {
    let mut remote = frontend("10.96.0.13", "ClusterIP", Value::Null);
    remote["spec"]["flags"]["cluster"] = "east".into();
    let read = services(json!([
        frontend("0.0.0.0", "NodePort", Value::Null),
        frontend("192.0.2.11", "HostPort", Value::Null),
        remote,
        frontend(
            "10.96.0.10",
            "ClusterIP",
            json!([backend("10.244.1.10@2", "active")])
        ),
    ]));
    assert_eq!(read.len(), 1);
    assert_eq!(read[0]["address"], "10.96.0.10");
    assert_eq!(read[0]["backends"], json!([]));
}

#[test]
fn envoy_and_local_redirects_are_marked() {
    let read = services(json!([
        frontend("10.96.0.10", "ClusterIP", json!([backend("127.0.0.1", "")])),
        frontend(
            "10.96.0.11",
            "LocalRedirect",
            json!([backend("10.244.1.10", "active")])
        ),
        frontend("10.96.0.12", "ClusterIP", Value::Null),
    ]));
    let marks: Value = read
        .iter()
        .map(|service| service["redirected"].clone())
        .collect();
    assert_eq!(marks, json!([true, true, null]));
}

#[test]
fn an_address_in_two_scopes_has_the_backends_of_both() {
    let outside = frontend(
        "198.51.100.7",
        "LoadBalancer",
        json!([backend("10.244.1.10", "active")]),
    );
    let mut inside = frontend(
        "198.51.100.7",
        "LoadBalancer",
        json!([backend("10.244.2.10", "active")]),
    );
    inside["spec"]["frontend-address"]["scope"] = "internal".into();
    let read = services(json!([outside, inside]));
    assert_eq!(read.len(), 1);
    assert_eq!(read[0]["backends"].as_array().unwrap().len(), 2);
}

#[test]
fn each_of_several_maps_in_one_folder_is_from_a_node_of_its_own() {
    let map = map();
    let sources = |input| {
        objects(&input)
            .iter()
            .map(|it| it["source"].clone())
            .collect::<Value>()
    };
    let several = [("maps/a.json", &*map), ("maps/b.json", &*map)];
    assert_eq!(
        sources(read_folder(&several)),
        json!(["maps/a.json", "maps/b.json"])
    );
    assert_eq!(
        sources(read_named(&[("node-a.json", &map)])),
        json!(["node-a.json"])
    );
}

#[test]
fn a_broken_map_gives_its_cause_and_no_object() {
    let map = map();
    for (text, cause) in [
        (map[..map.len() - 3].to_owned(), "cut short"),
        (map.repeat(2), "a file of its own"),
        (map.replace("10.244.1.10", "hunter2"), "not an IP address"),
        (
            map.replace("8080", "\"hunter2\""),
            "not the JSON that `cilium-dbg service list -o json` prints",
        ),
    ] {
        let input = read_folder(&[("map.md", &text)]);
        let problems = problems(&input);
        assert!(
            problems.contains(cause) && !problems.contains("hunter2"),
            "{problems}"
        );
        assert!(objects(&input).is_empty());
    }
}
