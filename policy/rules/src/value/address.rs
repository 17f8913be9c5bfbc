//! IP addresses as the API server stores them, which is more loosely than `std::net` reads them.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    V4,
    V6,
}

impl Family {
    pub(crate) fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "IPv4" => Some(Self::V4),
            "IPv6" => Some(Self::V6),
            _ => None,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::V4 { "IPv4" } else { "IPv6" })
    }
}

/// What a field that should hold an address turned out to hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A spelling that every parser reads the same way.
    Plain(IpAddr),
    /// A spelling with leading zeros, or an IPv4 address mapped into IPv6. Holds Kubernetes'
    /// reading and the text.
    Ambiguous(IpAddr, Box<str>),
    /// A bundle tool masked the address.
    Redacted(Box<str>),
    /// No address at all.
    Invalid(Box<str>),
}

impl Address {
    /// Reads `text` as Kubernetes does: leading zeros are decimal, and `::ffff:a.b.c.d` is IPv4.
    pub fn parse(text: &str) -> Self {
        if let Ok(ip) = text.parse::<IpAddr>() {
            let canonical = ip.to_canonical();
            return if canonical == ip {
                Self::Plain(ip)
            } else {
                Self::Ambiguous(canonical, text.into())
            };
        }
        match without_leading_zeros(text).parse::<IpAddr>() {
            Ok(ip) => Self::Ambiguous(ip.to_canonical(), text.into()),
            Err(_) if looks_redacted(text) => Self::Redacted(text.into()),
            Err(_) => Self::Invalid(text.into()),
        }
    }

    /// The address, if there is a real one. Compare this, never the spelling.
    pub fn ip(&self) -> Option<IpAddr> {
        match self {
            Self::Plain(ip) | Self::Ambiguous(ip, _) => Some(*ip),
            Self::Redacted(_) | Self::Invalid(_) => None,
        }
    }

    pub(crate) fn family(&self) -> Option<Family> {
        self.ip().map(Family::of)
    }

    pub(crate) fn is_redacted(&self) -> bool {
        matches!(self, Self::Redacted(_))
    }
}

/// The canonical spelling of a real address, and otherwise the text as it came.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(ip) | Self::Ambiguous(ip, _) => ip.fmt(f),
            Self::Redacted(text) | Self::Invalid(text) => f.write_str(text),
        }
    }
}

/// Reads a CIDR as leniently as an address, and drops its host bits.
pub(crate) fn parse_range(text: &str) -> Option<IpNet> {
    let (address, prefix) = text.split_once('/')?;
    let range = IpNet::new(Address::parse(address).ip()?, prefix.parse().ok()?).ok()?;
    Some(range.trunc())
}

/// How many pods a node's range has room for. The first address names the network and the second is
/// the gateway. In IPv4 the last is for broadcasts.
pub(crate) fn usable_addresses(range: IpNet) -> u128 {
    let size = 1_u128
        .checked_shl((range.max_prefix_len() - range.prefix_len()).into())
        .unwrap_or(u128::MAX);
    size.saturating_sub(if range.addr().is_ipv4() { 3 } else { 2 })
}

fn without_leading_zeros(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for mut group in text.split_inclusive(['.', ':']) {
        while let [b'0', next, ..] = group.as_bytes()
            && next.is_ascii_hexdigit()
        {
            group = &group[1..];
        }
        plain.push_str(group);
    }
    plain
}

fn looks_redacted(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let is_mask =
        |group: &str| !group.is_empty() && group.bytes().all(|byte| matches!(byte, b'x' | b'*'));
    let is_number = |group: &str| group.bytes().all(|byte| byte.is_ascii_hexdigit());
    let groups = || text.split(['.', ':']);
    ["***", "redacted", "x-ipv4-", "x-ipv6-"]
        .iter()
        .any(|mark| text.contains(mark))
        || groups().count() > 2
            && groups().any(is_mask)
            && groups().all(|group| is_mask(group) || is_number(group))
}
