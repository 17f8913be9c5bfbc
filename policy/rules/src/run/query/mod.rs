//! Questions about one thing in the input: `podsane ip` and `podsane why`.

mod address;
mod answer;
mod causes;
mod change;
mod diagnosis;
mod inquiry;
mod listings;
mod nearest;
mod node;
mod period;
mod periods;
mod pod;
mod ports;
mod publication;
mod quote;
mod route;
mod service;
mod service_history;
mod service_verdict;
mod subject;
mod table;
mod table_address;
mod timeline;
mod workload;

use std::net::SocketAddr;
use std::rc::Rc;

pub use answer::{Answer, Fact, Section};
pub use change::Change;
use change::for_each_change;
pub use diagnosis::{Cause, Diagnosis, Health};
use inquiry::Inquiry;
pub use period::Period;
use service_history::ServiceHistory;
use subject::Subject;
use timeline::Timeline;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::value::address::Address;
use crate::value::kind::KINDS;
use crate::{Kind, Settings};

pub enum Question {
    Address(Timeline),
    /// The history is that of a Service, once `look_back` has read it.
    Why(Subject, Option<ServiceHistory>),
}

impl Question {
    /// None for a topic that the policy does not know. The error says what is wrong with the subject.
    pub fn parse(
        topic: &str,
        subject: &str,
        namespace: Option<String>,
    ) -> Result<Option<Self>, String> {
        match topic {
            "ip" => {
                // Logs show an address with its port.
                let with_port = || {
                    subject
                        .trim()
                        .parse()
                        .ok()
                        .map(|socket: SocketAddr| socket.ip().to_canonical())
                };
                let ip = Address::parse(subject.trim()).ip().or_else(with_port);
                let ip = ip.ok_or_else(|| format!("{subject:?} is not an IP address"))?;
                Ok(Some(Self::Address(Timeline::new(ip))))
            }
            "why" => Ok(Some(Self::Why(Subject::parse(subject, namespace)?, None))),
            _ => Ok(None),
        }
    }

    /// Takes in the time that is asked about, and the writes of a recording. `next_changes` gives the next writes of
    /// the objects that mention one of the texts, until none are left.
    pub fn look_back(
        &mut self,
        at: Option<i64>,
        settings: &Settings,
        next_changes: &mut dyn FnMut(&[String]) -> Vec<Change>,
    ) {
        match self {
            Self::Address(timeline) => {
                timeline.at = at;
                // An address has many spellings, so only the empty text finds all its writes.
                for_each_change("", next_changes, settings, |change, decoder| {
                    timeline.add(change, decoder);
                });
            }
            Self::Why(subject, history) => {
                *history = ServiceHistory::read(subject, at, next_changes, settings);
            }
        }
    }

    pub(crate) fn answer(self, cluster: &Cluster, context: &Context<'_>) -> Result<Answer, String> {
        match self {
            Self::Address(timeline) => Ok(address::answer(timeline, cluster, context)),
            Self::Why(subject, history) => {
                let present = why(&subject, cluster, context);
                match history {
                    Some(history) => history.complete(present, cluster),
                    None => present,
                }
            }
        }
    }
}

fn why(subject: &Subject, cluster: &Cluster, context: &Context<'_>) -> Result<Answer, String> {
    /// Answers for the first of the objects that have the subject's name.
    fn answer_first<T>(found: &[&Rc<T>], answer: impl FnOnce(&T) -> Answer) -> Answer {
        let mut answer = answer(found[0]);
        if let count @ 2.. = found.len() {
            let note = format!(
                "{count} manifests have this name, and this is the first; pass one folder for another"
            );
            answer.notes.push(note.into());
        }
        answer
    }
    let inquiry = || Inquiry::new(cluster, context);
    if table::is_only_source(subject.kind, cluster) {
        return table::answer(subject, &inquiry());
    }
    Ok(match subject.kind {
        Kind::Service => answer_first(&subject.find(&cluster.services, cluster, context)?, |it| {
            service::answer(it, &inquiry())
        }),
        Kind::Pod => answer_first(&subject.find(&cluster.pods, cluster, context)?, |it| {
            pod::answer(it, &inquiry())
        }),
        Kind::Node => answer_first(&subject.find(&cluster.nodes, cluster, context)?, |it| {
            node::answer(it, &inquiry())
        }),
        kind if KINDS.workloads.contains(&kind) => {
            answer_first(&subject.find(&cluster.workloads, cluster, context)?, |it| {
                workload::answer(it, &inquiry())
            })
        }
        _ => answer_first(&subject.find(&cluster.referrers, cluster, context)?, |it| {
            route::answer(it, &inquiry())
        }),
    })
}
