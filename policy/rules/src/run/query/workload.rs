//! Why a workload does or does not serve: its pods, and the Services that select them.

use super::answer::{Answer, Fact};
use super::causes::{can_serve, count_ready, explain_replicas, is_flapping};
use super::diagnosis::{Cause, Diagnosis, Health, is_fault, ready_count};
use super::inquiry::Inquiry;
use super::publication::describe_pod;
use super::service::{self, describe_verdict};
use super::service_verdict::ServicePath;
use crate::cluster::view::View;
use crate::model::{Meta, Service, Workload};
use crate::report::wording::counted;
use crate::rules::shared::replicas::{Replicas, describe_idle};
use crate::{Finding, Kind};

pub(super) fn answer(workload: &Workload, inquiry: &Inquiry<'_>) -> Answer {
    let Inquiry {
        cluster, context, ..
    } = inquiry;
    let meta = &workload.meta;
    let own = meta.reference();
    let is_own =
        |pod: &Meta| pod.namespace == meta.namespace && cluster.owners_of(pod).contains(&own);
    let pods = cluster.pods.iter().filter(|pod| is_own(&pod.meta));
    let replicas = Replicas::new(pods, vec![workload]);
    let names_it = |finding: &Finding| {
        let mut related = finding.related.iter();
        finding.object == own && finding.unit == meta.unit
            || related.any(|it| it.object == own && it.unit == meta.unit)
    };
    let mut findings = inquiry.findings(names_it);

    // A Service whose selector just misses the workload is the one that its clients use.
    let missing_it = findings
        .iter()
        .filter(|it| it.object.kind == Kind::Service && is_fault(it));
    let missing_it = missing_it.filter_map(|it| {
        cluster
            .service(it.object.namespace(), &it.object.name, it.unit)
            .found()
    });
    let mut services: Vec<_> = missing_it.collect();
    services.extend(
        cluster
            .services_selecting(meta, &workload.template.labels)
            .cloned(),
    );
    for pod in &replicas.pods {
        services.extend(
            cluster
                .services_selecting(&pod.meta, &pod.template.labels)
                .cloned(),
        );
    }
    services.sort_by(|a, b| a.meta.sort_key().cmp(&b.meta.sort_key()));
    services.dedup_by(|a, b| a.meta.sort_key() == b.meta.sort_key());
    let paths: Vec<_> = services
        .iter()
        .map(|service| ServicePath::new(service, inquiry))
        .collect();
    let verdicts: Vec<_> = paths
        .iter()
        .map(|path| (path.service, path.diagnose()))
        .collect();
    findings.extend(paths.iter().flat_map(|path| &path.findings));

    let mut diagnosis = own_verdict(workload, &replicas, inquiry);
    if diagnosis.state != Health::Idle {
        explain_replicas(&mut diagnosis, &replicas, cluster, context);
        follow_services(&mut diagnosis, &verdicts);
    }
    let mut answer = Answer::new(meta, diagnosis, &findings);
    let mut service_facts: Vec<_> = verdicts
        .iter()
        .map(|(service, it)| describe_verdict(service, it))
        .collect();
    if services.is_empty() && cluster.scope.has(Kind::Service) {
        service_facts.push(Fact::new("No Service selects its pods".into()));
    }
    answer.add("services", "Its Services", service_facts);
    let pod_facts = replicas.pods.iter().map(|pod| {
        Fact::about(&pod.meta, describe_pod(pod, context))
            .faulty_if(pod.is_active() && !can_serve(pod, cluster))
    });
    answer.add("pods", "Its pods", pod_facts);
    service::note_unchecked(&mut answer, meta, inquiry);
    answer
}

fn own_verdict(workload: &Workload, replicas: &Replicas<'_>, inquiry: &Inquiry<'_>) -> Diagnosis {
    let Inquiry {
        cluster, context, ..
    } = inquiry;
    let ready = count_ready(replicas, cluster);
    let wanted = replicas.wanted();
    let count = ready_count(ready, wanted);
    if !workload.meta.from_cluster {
        Diagnosis::new(
            Health::Unknown,
            "It is a manifest, so it has no pods to look at.",
        )
    } else if replicas.is_scaled_to_zero() {
        Diagnosis::new(Health::Idle, format!("It {}.", describe_idle(workload)))
    } else if cluster
        .scope
        .covers(Kind::Pod, &workload.meta.namespace)
        .is_none()
    {
        Diagnosis::new(Health::Unknown, "The input does not show its pods.")
    } else if workload.is_job() {
        let active = replicas.pods.iter().filter(|pod| pod.is_active()).count();
        let state = if active == 0 {
            Health::Idle
        } else {
            Health::Unknown
        };
        Diagnosis::new(
            state,
            format!(
                "It has {} now. podsane does not check how a Job ends.",
                counted(active, "active pod")
            ),
        )
    } else if ready == 0 {
        Diagnosis {
            since: replicas.last_loss(),
            ..Diagnosis::new(Health::Down, format!("{count}."))
        }
    } else if ready < wanted {
        Diagnosis::new(Health::Degraded, format!("{count}."))
    } else if let Some(failure) = &workload.failure {
        let summary = format!("{count}, but its rollout is stuck ({}).", failure.reason);
        Diagnosis::new(Health::Degraded, summary)
    } else if replicas.active().any(|pod| is_flapping(pod, context)) {
        Diagnosis::new(
            Health::Degraded,
            format!("{count}, but only between crashes."),
        )
    } else {
        Diagnosis::new(Health::NoFaultFound, format!("{count}."))
    }
}

/// A workload whose own pods are sound is still no better than the Services through which it is reached.
fn follow_services(diagnosis: &mut Diagnosis, verdicts: &[(&Service, Diagnosis)]) {
    let Some((service, worst)) = verdicts.iter().max_by_key(|(_, verdict)| verdict.state) else {
        return;
    };
    let state = match worst.state {
        Health::Down if verdicts.iter().any(|(_, it)| it.state != Health::Down) => Health::Degraded,
        state => state,
    };
    if state > diagnosis.state {
        let summary = format!(
            "{} {}.",
            diagnosis.summary,
            describe_verdict(service, worst).text.trim_end_matches('.')
        );
        diagnosis.worsen(state, summary, worst.since);
    }
    // Where only the Service has a finding, it also marks the finding as told.
    for cause in &mut diagnosis.causes {
        let same = worst
            .causes
            .iter()
            .find(|it: &&Cause| it.text == cause.text);
        cause.finding = same.and_then(|it| it.finding.clone());
    }
    diagnosis.adopt(worst.clone());
}
