//! The headings and rows of the tables that are read.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use podsane_objects::kind::GroupKind;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowKind {
    Pod,
    Node,
    Service,
    Endpoints,
    EndpointSlice,
}

impl RowKind {
    const ALL: [Self; 5] = [
        Self::Pod,
        Self::Node,
        Self::Service,
        Self::Endpoints,
        Self::EndpointSlice,
    ];

    pub fn api_kind(self) -> GroupKind {
        match self {
            Self::Pod => GroupKind::new("", "Pod"),
            Self::Node => GroupKind::new("", "Node"),
            Self::Service => GroupKind::new("", "Service"),
            Self::Endpoints => GroupKind::new("", "Endpoints"),
            Self::EndpointSlice => GroupKind::new("discovery.k8s.io", "EndpointSlice"),
        }
    }

    /// The columns after NAME that the table always has.
    fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Pod => &["READY", "STATUS", "RESTARTS", "AGE"],
            Self::Node => &["STATUS", "ROLES", "AGE", "VERSION"],
            Self::Service => &["TYPE", "CLUSTER-IP", "EXTERNAL-IP", "PORT(S)", "AGE"],
            Self::Endpoints => &["ENDPOINTS", "AGE"],
            Self::EndpointSlice => &["ADDRESSTYPE", "PORTS", "ENDPOINTS", "AGE"],
        }
    }

    /// What kubectl puts before each name when it lists several kinds. `po/` and `svc/` are from old versions.
    fn prefixes(self) -> &'static [&'static str] {
        match self {
            Self::Pod => &["pod", "po"],
            Self::Node => &["node"],
            Self::Service => &["service", "svc"],
            Self::Endpoints => &["endpoints", "ep"],
            Self::EndpointSlice => &["endpointslice.discovery.k8s.io"],
        }
    }
}

#[derive(Clone, Copy)]
pub struct Heading {
    kind: RowKind,
    has_namespace: bool,
    /// It has the columns of `-o wide`.
    is_wide: bool,
    /// Its last column is that of `--show-labels`.
    has_labels: bool,
}

impl Heading {
    pub fn parse(words: &[&str]) -> Option<Self> {
        let without_namespace = words.strip_prefix(&["NAMESPACE"]);
        let columns = without_namespace.unwrap_or(words).strip_prefix(&["NAME"])?;
        let kind = RowKind::ALL
            .into_iter()
            .find(|kind| columns.starts_with(kind.columns()))?;
        let further = &columns[kind.columns().len()..];
        Some(Self {
            kind,
            has_namespace: without_namespace.is_some(),
            is_wide: matches!(further, ["IP" | "INTERNAL-IP" | "SELECTOR", ..]),
            has_labels: further.ends_with(&["LABELS"]),
        })
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub kind: RowKind,
    pub namespace: Option<String>,
    pub name: String,
}

pub struct Row {
    pub id: Id,
    /// The text of each column that the row shows, by the column's heading.
    pub cells: Cells,
    /// It is kept apart from the cells, since two looks at one object differ in it.
    pub age: String,
    pub line: u64,
    /// The row's table is known to list every object of its kind in the namespace.
    pub lists_all: bool,
}

pub type Cells = BTreeMap<&'static str, String>;

/// The cells of a row after its name, and its age.
type Parsed<'w> = (Vec<(&'static str, String)>, &'w str);

impl Row {
    /// Without a heading, a row is read only if its words leave no doubt of its kind.
    pub fn parse(words: &[&str], heading: Option<Heading>) -> Option<Self> {
        match heading {
            Some(heading) => {
                Self::parse_as(heading.kind, heading.has_namespace, words, Some(heading))
            }
            None => RowKind::ALL.into_iter().find_map(|kind| {
                Self::parse_as(kind, false, words, None)
                    .or_else(|| Self::parse_as(kind, true, words, None))
            }),
        }
    }

    fn parse_as(
        kind: RowKind,
        has_namespace: bool,
        words: &[&str],
        heading: Option<Heading>,
    ) -> Option<Self> {
        let (namespace, name, mut rest) = match words {
            [namespace, name, rest @ ..] if has_namespace => (Some(*namespace), *name, rest),
            [name, rest @ ..] if !has_namespace => (None, *name, rest),
            _ => return None,
        };
        let name = match name.split_once('/') {
            Some((prefix, name)) if kind.prefixes().contains(&prefix) => name,
            Some(_) => return None,
            None => name,
        };
        if !is_name(name) || !namespace.is_none_or(is_name) {
            return None;
        }
        let mut cells = Cells::new();
        if heading.is_some_and(|heading| heading.has_labels) {
            let (labels, before) = rest.split_last().filter(|(last, _)| is_labels(last))?;
            cells.insert("LABELS", (*labels).into());
            rest = before;
        }
        let is_wide = heading.map(|heading| heading.is_wide);
        let (own_cells, age) = match kind {
            RowKind::Pod => pod(rest, is_wide),
            RowKind::Node => node(rest, is_wide),
            RowKind::Service => service(rest, is_wide),
            RowKind::Endpoints => endpoints(rest, heading.is_some()),
            RowKind::EndpointSlice => endpoint_slice(rest),
        }?;
        cells.extend(own_cells);
        is_age(age).then(|| Self {
            id: Id {
                kind,
                namespace: namespace.map(Into::into),
                name: name.into(),
            },
            cells,
            age: age.into(),
            line: 0,
            lists_all: false,
        })
    }

    /// Without an address or labels, nothing ties a pod or a node to anything else.
    pub fn is_useful(&self) -> bool {
        match self.id.kind {
            RowKind::Pod => self.cells.contains_key("IP") || self.cells.contains_key("LABELS"),
            RowKind::Node => self.cells.contains_key("INTERNAL-IP"),
            _ => true,
        }
    }

    /// Tells whether the two rows are the same in each column that both show.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_same = |(column, text): (&&str, &String)| {
            other.cells.get(column).is_none_or(|own| own == text)
        };
        self.cells.iter().all(is_same)
    }
}

/// Reads `READY STATUS RESTARTS AGE [IP NODE]`, where RESTARTS may be `3 (5m ago)`.
fn pod<'w>(words: &[&'w str], is_wide: Option<bool>) -> Option<Parsed<'w>> {
    let (ready, rest) = words
        .split_first()
        .filter(|(first, _)| is_ready_count(first))?;
    let restarts = rest
        .iter()
        .position(|word| is_number(word))
        .filter(|at| *at > 0)?;
    let (status, rest) = rest.split_at(restarts);
    let ([_, _, "ago)", age, rest @ ..] | [_, age, rest @ ..]) = rest else {
        return None;
    };
    let mut cells = vec![("READY", (*ready).into()), ("STATUS", status.join(" "))];
    if is_wide.unwrap_or(rest.len() > 1) {
        let [ip, node, ..] = rest else { return None };
        if !is_address(ip) || !(is_absent(node) || is_name(node)) {
            return None;
        }
        cells.extend([("IP", (*ip).into()), ("NODE", (*node).into())]);
    }
    Some((cells, age))
}

/// Reads `STATUS ROLES AGE VERSION [INTERNAL-IP EXTERNAL-IP]`. A node that never reported has no version.
fn node<'w>(words: &[&'w str], is_wide: Option<bool>) -> Option<Parsed<'w>> {
    let [status, _, age, rest @ ..] = words else {
        return None;
    };
    let has_version = rest.first().is_some_and(|word| word.starts_with('v'));
    let rest = &rest[usize::from(has_version)..];
    let mut cells = vec![("STATUS", (*status).into())];
    if is_wide.unwrap_or(!has_version || rest.len() > 1) {
        let [internal, external, ..] = rest else {
            return None;
        };
        if !is_address(internal) || !is_address(external) {
            return None;
        }
        cells.extend([
            ("INTERNAL-IP", (*internal).into()),
            ("EXTERNAL-IP", (*external).into()),
        ]);
    }
    is_node_status(status).then_some((cells, age))
}

/// Reads `TYPE CLUSTER-IP EXTERNAL-IP PORT(S) AGE [SELECTOR]`. Only a heading tells a selector from labels.
fn service<'w>(words: &[&'w str], is_wide: Option<bool>) -> Option<Parsed<'w>> {
    let [service_type, cluster_ip, external, ports, age, rest @ ..] = words else {
        return None;
    };
    let has_ports = is_absent(ports) || ports.split(',').all(|port| port.contains('/'));
    if !is_service_type(service_type)
        || !(is_address(cluster_ip) || *cluster_ip == "None")
        || !has_ports
    {
        return None;
    }
    let mut cells = vec![
        ("TYPE", (*service_type).into()),
        ("CLUSTER-IP", (*cluster_ip).into()),
        ("EXTERNAL-IP", (*external).into()),
        ("PORT(S)", (*ports).into()),
    ];
    if is_wide == Some(true) {
        let selector = rest.first().filter(|word| is_labels(word))?;
        cells.push(("SELECTOR", (*selector).into()));
    }
    Some((cells, age))
}

/// Reads `ENDPOINTS AGE`. The first is `<none>` if nothing is listed, and blank if nothing that is listed is ready.
/// Other tables have such rows too, so without a heading a row must show an address with its port.
fn endpoints<'w>(words: &[&'w str], has_heading: bool) -> Option<Parsed<'w>> {
    if let [age] = words {
        // A row that was cut after `<none>` has no age.
        return (has_heading && *age != "<none>")
            .then(|| (vec![("ENDPOINTS", String::new())], *age));
    }
    let (list, rest) = take_list(words)?;
    let is_socket = |entry: &str| entry.parse::<SocketAddr>().is_ok();
    let is_sound = |entry: &str| is_socket(entry) || (has_heading && is_address(entry));
    if !words[0].split(',').all(is_sound) {
        return None;
    }
    Some((vec![("ENDPOINTS", list)], rest.first()?))
}

/// Reads `ADDRESSTYPE PORTS ENDPOINTS AGE`.
fn endpoint_slice<'w>(words: &[&'w str]) -> Option<Parsed<'w>> {
    let [address_type @ ("IPv4" | "IPv6" | "FQDN"), rest @ ..] = words else {
        return None;
    };
    let (_, after_ports) = take_list(rest)?;
    let (list, rest) = take_list(after_ports)?;
    if *address_type != "FQDN" && !after_ports[0].split(',').all(is_address) {
        return None;
    }
    Some((vec![("ENDPOINTS", list)], rest.first()?))
}

/// Takes a list such as `a,b,c + 2 more...` off the start of the words.
fn take_list<'s, 'w>(words: &'s [&'w str]) -> Option<(String, &'s [&'w str])> {
    match words {
        [list, "+", count, more, rest @ ..] if is_number(count) && more.starts_with("more") => {
            Some((format!("{list} + {count}"), rest))
        }
        [list, rest @ ..] => Some(((*list).into(), rest)),
        [] => None,
    }
}

/// Tells whether a line that could not be read was meant to be a row.
pub fn resembles_row(words: &[&str]) -> bool {
    let is_cell = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_digit() || c == '<' || c == '[')
            || is_node_status(word)
            || is_service_type(word)
            || word.starts_with("IPv")
    };
    let is_cut_in_its_name = matches!(words, [name] if name.contains(['-', '/']));
    is_name(words[0]) && (is_cut_in_its_name || words.iter().skip(1).take(2).any(is_cell))
}

/// A name may have its kind before it, as in `deployment.apps/web`.
pub fn is_name(word: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-./".contains(c);
    word.starts_with(|c: char| c.is_ascii_alphanumeric()) && word.chars().all(is_allowed)
}

pub fn is_absent(word: &str) -> bool {
    matches!(word, "<none>" | "<unset>" | "<unknown>" | "<invalid>")
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_ready_count(word: &str) -> bool {
    word.split_once('/')
        .is_some_and(|(ready, all)| is_number(ready) && is_number(all))
}

fn is_node_status(word: &str) -> bool {
    matches!(
        word.split(',').next(),
        Some("Ready" | "NotReady" | "Unknown")
    )
}

fn is_service_type(word: &str) -> bool {
    matches!(
        word,
        "ClusterIP" | "NodePort" | "LoadBalancer" | "ExternalName"
    )
}

fn is_age(word: &str) -> bool {
    is_absent(word) || age_in_seconds(word).is_some()
}

/// Reads an age such as `3m34s` or `2y45d`.
pub fn age_in_seconds(word: &str) -> Option<u64> {
    let part = |part: &str| {
        let unit: u64 = match part.chars().last()? {
            's' => 1,
            'm' => 60,
            'h' => 60 * 60,
            'd' => 24 * 60 * 60,
            'y' => 365 * 24 * 60 * 60,
            _ => return None,
        };
        unit.checked_mul(part[..part.len() - 1].parse().ok()?)
    };
    word.split_inclusive(|c: char| !c.is_ascii_digit())
        .try_fold(0, |sum: u64, text| sum.checked_add(part(text)?))
}

/// The word is an IP address, or kubectl's mark for none.
fn is_address(word: &str) -> bool {
    is_absent(word) || word.parse::<IpAddr>().is_ok()
}

fn is_labels(word: &str) -> bool {
    word == "<none>" || word.split(',').all(|label| label.contains('='))
}
