//! Questions about one thing in the input: `podsane ip` and `podsane why`.

mod answer;
mod causes;
mod change;
mod diagnosis;
mod dns_name;
mod inquiry;
mod ip;
mod lists;
mod nearest;
mod node;
mod period;
mod pod;
mod ports;
mod publication;
mod quote;
mod reach;
mod route;
mod service;
mod service_history;
mod service_verdict;
mod subject;
mod table;
mod workload;

use std::cell::OnceCell;
use std::net::SocketAddr;

pub use answer::{Answer, Fact, Section};
pub use change::Change;
use change::for_each_change;
pub use diagnosis::{Cause, Diagnosis, Health};
use inquiry::Inquiry;
use ip::Timeline;
pub(crate) use lists::lists_for;
pub use lists::{List, Lists};
pub use period::Period;
use reach::{Client, Server};
pub use reach::{Reach, ReachStep, Reachability};
use service_history::ServiceHistory;
use subject::Subject;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::value::address::Address;
use crate::value::kind::KINDS;
use crate::{Kind, Settings};

pub enum Question {
    Address(Timeline),
    /// The history is that of a Service, once `look_back` has read it. The client is that of `--from`.
    Why(Subject, Option<ServiceHistory>, Option<Client>),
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
            "why" => Ok(Some(Self::Why(
                Subject::parse(subject, namespace)?,
                None,
                None,
            ))),
            _ => Ok(None),
        }
    }

    /// Takes in `--from` and `--port`, which are JSON strings among the extensions of a run. The error says what is
    /// wrong with one.
    pub fn read_extensions(&mut self, extensions: &[(String, Vec<u8>)]) -> Result<(), String> {
        let text = |name: &str| {
            let (_, json) = extensions.iter().find(|(own, _)| own == name)?;
            serde_json::from_slice::<String>(json).ok()
        };
        if let (Self::Why(_, _, client), Some(from)) = (self, text("from")) {
            *client = Some(Client::parse(&from, text("port").as_deref())?);
        }
        Ok(())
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
            Self::Why(subject, history, _) => {
                *history = ServiceHistory::read(subject, at, next_changes, settings);
            }
        }
    }

    pub(crate) fn answer(self, cluster: &Cluster, context: &Context<'_>) -> Result<Answer, String> {
        match self {
            Self::Address(timeline) => Ok(ip::answer(timeline, cluster, context)),
            Self::Why(subject, history, client) => {
                let present = why(&subject, client.as_ref(), cluster, context);
                match history {
                    // A client's way cannot be told from the history alone.
                    Some(history) if present.is_ok() || client.is_none() => {
                        history.complete(present, cluster)
                    }
                    _ => present,
                }
            }
        }
    }
}

fn why(
    subject: &Subject,
    client: Option<&Client>,
    cluster: &Cluster,
    context: &Context<'_>,
) -> Result<Answer, String> {
    let inquiry = OnceCell::new();
    let inquiry = || inquiry.get_or_init(|| Inquiry::new(cluster, context));
    if client.is_none() && table::has_only_rows_behind(subject, cluster) {
        return table::answer(subject, inquiry());
    }
    if table::is_only_source(subject.kind, cluster) {
        return match client {
            Some(_) => Err("a table shows too little for --from; pass --live, or the output of `kubectl get -o json`".into()),
            None => table::answer(subject, inquiry()),
        };
    }
    let (mut answer, server, namesakes) = match subject.kind {
        Kind::Service => {
            let found = subject.find(&cluster.services, cluster, context)?;
            let mut answer = service::answer(found[0], inquiry());
            dns_name::check(&mut answer, subject, found[0], cluster);
            (answer, Some(Server::Service(found[0])), found.len())
        }
        Kind::Pod => {
            let found = subject.find(&cluster.pods, cluster, context)?;
            (
                pod::answer(found[0], inquiry()),
                Some(Server::Pod(found[0])),
                found.len(),
            )
        }
        Kind::Node => {
            let found = subject.find(&cluster.nodes, cluster, context)?;
            (node::answer(found[0], inquiry()), None, found.len())
        }
        kind if KINDS.workloads.contains(&kind) => {
            let found = subject.find(&cluster.workloads, cluster, context)?;
            (
                workload::answer(found[0], inquiry()),
                Some(Server::Workload(found[0])),
                found.len(),
            )
        }
        _ => {
            let found = subject.find(&cluster.referrers, cluster, context)?;
            (route::answer(found[0], inquiry()), None, found.len())
        }
    };
    if namesakes > 1 {
        let note = format!(
            "{namesakes} manifests have this name, and this is the first; pass one folder for another"
        );
        answer.notes.push(note.into());
    }
    if let Some(client) = client {
        let server = server
            .ok_or("--from works for a Service, a pod or a workload; ask about one of those")?;
        reach::add_way(&mut answer, client, server, inquiry())?;
    }
    Ok(answer)
}
