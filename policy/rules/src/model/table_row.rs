//! The rows of kubectl's tables. Each is named as the object that it shows, and holds only what it shows.

use std::net::IpAddr;
use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::labels::Labels;
use super::meta::{Meta, MetaJson, Object};
use super::node::{Node, NodeJson};
use super::pod::Pod;
use super::pod_json::PodJson;
use crate::Kind;
use crate::value::address::Address;
use crate::value::json::{List, Pairs, Text, Unread, json_objects};

json_objects! {
    pub(crate) struct PodRowJson {
        "row" => row: RowJson<'a>,
        ..pod: PodJson<'a>,
    }

    pub(crate) struct NodeRowJson {
        "row" => _row: Unread,
        ..node: NodeJson<'a>,
    }

    pub(crate) struct ServiceRowJson {
        "metadata" => metadata: MetaJson<'a, Unread, Unread>,
        "spec" => spec: ServiceRowSpecJson<'a>,
        "row" => row: RowJson<'a>,
    }

    pub(crate) struct ServiceRowSpecJson {
        "type" => exposure: Text<'a>,
        "clusterIP" => cluster_ip: Text<'a>,
        "selector" => selector: Pairs<'a>,
    }

    pub(crate) struct EndpointsRowJson {
        "metadata" => metadata: MetaJson<'a, Pairs<'a>, Unread>,
        "row" => row: RowJson<'a>,
    }

    /// What a row shows that the API has no field for. Each kind has only some of these.
    pub(crate) struct RowJson {
        "ageSeconds" => age: Option<i64>,
        "listsAll" => lists_all: Option<bool>,
        "showsLabels" => shows_labels: Option<bool>,
        "showsAddress" => shows_address: Option<bool>,
        "showsSelector" => shows_selector: Option<bool>,
        "ready" => ready: Text<'a>,
        "pending" => pending: Option<bool>,
        "externalIPs" => external_ips: List<Text<'a>>,
        "addresses" => addresses: List<Text<'a>>,
        "more" => more: Option<i64>,
        "onlyUnready" => only_unready: Option<bool>,
    }
}

fn ips(texts: &[Text<'_>]) -> Vec<IpAddr> {
    texts
        .iter()
        .filter_map(|text| Address::parse(text).ip())
        .collect()
}

pub(crate) struct PodRow {
    pub pod: Rc<Pod>,
    /// The column READY, as in "1/2".
    pub containers_ready: Rc<str>,
    /// The column AGE, in seconds.
    pub age: Option<i64>,
    /// Its table is known to list every pod of the namespace.
    pub lists_all: bool,
    pub shows_labels: bool,
    pub shows_address: bool,
}

impl Object for PodRow {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.pod.meta)
    }
}

impl<'a> Decode<'a> for PodRowJson<'a> {
    type Model = PodRow;

    fn decode(&self, _: Kind, decoder: &mut Decoder) -> Option<PodRow> {
        let mut pod = self.pod.decode(Kind::Pod, decoder)?;
        pod.extras.get_or_insert_default().table_row = true;
        Some(PodRow {
            pod: Rc::new(pod),
            containers_ready: decoder.share(&self.row.ready),
            age: self.row.age,
            lists_all: self.row.lists_all == Some(true),
            shows_labels: self.row.shows_labels == Some(true),
            shows_address: self.row.shows_address != Some(false),
        })
    }
}

impl PodRow {
    /// Gives the column STATUS.
    pub(crate) fn status(&self) -> &str {
        let reason = self
            .pod
            .extras()
            .and_then(|extras| extras.reason.as_deref());
        reason.unwrap_or_default()
    }

    /// Returns None unless the table shows labels.
    pub(crate) fn labels(&self) -> Option<&Labels> {
        self.shows_labels.then_some(&self.pod.template.labels)
    }

    /// Tells whether all its containers are ready. A readiness gate may still hold the pod back.
    pub(crate) fn is_ready(&self) -> bool {
        let counts = self.containers_ready.split_once('/');
        counts.is_some_and(|(ready, all)| ready == all) && !self.has_finished()
    }

    /// `Error` is not among these, since a container that will be restarted shows it too.
    pub(crate) fn has_finished(&self) -> bool {
        let statuses = [
            "Completed",
            "Succeeded",
            "Failed",
            "Evicted",
            "ContainerStatusUnknown",
        ];
        statuses.contains(&self.status())
    }
}

impl<'a> Decode<'a> for NodeRowJson<'a> {
    type Model = Node;

    fn decode(&self, _: Kind, decoder: &mut Decoder) -> Option<Node> {
        self.node.decode(Kind::Node, decoder)
    }
}

pub(crate) struct ServiceRow {
    pub meta: Meta,
    /// The column TYPE.
    pub exposure: Rc<str>,
    /// It is None for a headless or an ExternalName Service.
    pub cluster_ip: Option<IpAddr>,
    pub external_ips: Vec<IpAddr>,
    /// Its load balancer has no address.
    pub is_pending: bool,
    /// It is None unless the table has the column SELECTOR, and empty if that shows none.
    pub selector: Option<Labels>,
    /// The column AGE, in seconds.
    pub age: Option<i64>,
}

impl Object for ServiceRow {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for ServiceRowJson<'a> {
    type Model = ServiceRow;

    fn decode(&self, _: Kind, decoder: &mut Decoder) -> Option<ServiceRow> {
        let shows_selector = self.row.shows_selector == Some(true);
        Some(ServiceRow {
            meta: self.metadata.meta(Kind::Service, decoder),
            exposure: decoder.share(&self.spec.exposure),
            cluster_ip: Address::parse(&self.spec.cluster_ip).ip(),
            external_ips: ips(&self.row.external_ips),
            is_pending: self.row.pending == Some(true),
            selector: shows_selector.then(|| decoder.labels(&self.spec.selector)),
            age: self.row.age,
        })
    }
}

/// A row of Endpoints shows only ready addresses. One of an EndpointSlice shows all, and not which are ready.
pub(crate) struct EndpointsRow {
    pub meta: Meta,
    /// The name of its Service, if the row tells it. A slice tells it only in its labels.
    pub service: Option<Rc<str>>,
    pub shows_labels: bool,
    pub ips: Vec<IpAddr>,
    /// It lists something, be that an address or a name.
    pub has_entries: bool,
    /// The row ends in "+ 3 more", so it does not show all entries.
    pub is_shortened: bool,
    /// The Endpoints list addresses, and none of them is ready.
    pub has_only_unready: bool,
    /// The column AGE, in seconds.
    pub age: Option<i64>,
}

impl Object for EndpointsRow {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for EndpointsRowJson<'a> {
    type Model = EndpointsRow;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<EndpointsRow> {
        let meta = self.metadata.meta(kind.shown_by_row()?, decoder);
        let service = match meta.kind {
            Kind::Endpoints => Some(meta.name.clone()),
            _ => self
                .metadata
                .labels
                .get("kubernetes.io/service-name")
                .map(Rc::from),
        };
        Some(EndpointsRow {
            meta,
            service,
            shows_labels: self.row.shows_labels == Some(true),
            ips: ips(&self.row.addresses),
            has_entries: !self.row.addresses.is_empty(),
            is_shortened: self.row.more.is_some_and(|more| more > 0),
            has_only_unready: self.row.only_unready == Some(true),
            age: self.row.age,
        })
    }
}
