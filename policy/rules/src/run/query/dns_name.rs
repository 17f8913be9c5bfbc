//! The parts of a DNS name that go beyond its Service: a pod's host name before it, and a port after it.

use super::answer::Answer;
use super::diagnosis::Health;
use super::subject::Subject;
use crate::cluster::Cluster;
use crate::model::{PortRef, Service};
use crate::report::wording::listed;

/// A sound Service does not help a client that asks for a port or a pod which it lacks.
pub(super) fn check(answer: &mut Answer, subject: &Subject, service: &Service, cluster: &Cluster) {
    let Some(diagnosis) = &mut answer.diagnosis else {
        return;
    };
    // The clients of a headless Service may use any port.
    let lacks = |&port: &i64| !service.is_headless() && !service.has_port(&PortRef::Number(port));
    if let Some(port) = subject.port.filter(lacks) {
        let own: Vec<_> = service.ports.iter().map(|port| port.describe()).collect();
        let summary = format!("It has no port {port}. It has {}.", listed(&own, "and"));
        diagnosis.worsen(Health::Down, summary, None);
    }
    if let Some(hostname) = &subject.hostname {
        let mut pods = cluster.selected_pods(service);
        if !pods.any(|pod| *pod.meta.name == **hostname && (pod.ready || service.publishes_unready))
        {
            let summary = format!("It has no ready pod {hostname}, so that name may not resolve.");
            diagnosis.worsen(Health::Unknown, summary, None);
        }
        answer.unchecked.push(format!("This answer is for the whole Service. podsane does not check the DNS record of {hostname}."));
    }
    answer.summary.clone_from(&diagnosis.summary);
}
