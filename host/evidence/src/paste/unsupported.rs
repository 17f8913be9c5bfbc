//! Output that podsane does not read. Each hint names the output, and the command to run instead.

use podsane_objects::text::sniff::contains;

pub const OTHER_TABLE: &str =
    "a table of another kind or with other columns; add `-o json` to its command";
pub const NARROW_PODS: &str =
    "a table of pods without addresses; add `-o wide --show-labels` or `-o json` to its command";
pub const NARROW_NODES: &str =
    "a table of nodes without addresses; add `-o wide` or `-o json` to its command";

pub const OBJECT: &str = "an object among other text; put it in a file of its own";

pub const COLOURED: &str = "text with a terminal's colour codes; save the output without colour";
const CILIUM: &str = "Cilium's Services; put the whole output of `cilium-dbg service list -o json` in a file of its own";

/// Names JSON that is read only from a file of its own, by its first bytes.
pub fn hint_for_json(head: &[u8]) -> Option<&'static str> {
    if contains(head, "\"frontend-address\"") {
        Some(CILIUM)
    } else if contains(head, "\"nftables\"") && contains(head, "\"metainfo\"") {
        Some("nftables rules; put the whole output of `nft -j list ruleset` in a file of its own")
    } else {
        None
    }
}

/// Names the output that a line belongs to.
pub fn hint(line: &str, words: &[&str]) -> Option<&'static str> {
    if is_describe(line, words) {
        return Some("the output of `kubectl describe`; use `kubectl get -o yaml`");
    }
    Some(match words {
        ["Chain", _, references, ..] if references.starts_with('(') => {
            "the output of `iptables -L`; use `iptables-save`"
        }
        ["-A" | "-N", chain, ..] | [_, "-A", chain, ..] if chain.starts_with("KUBE-") => {
            IPTABLES_EXCERPT
        }
        [chain, "-", ..] if chain.starts_with(":KUBE-") => IPTABLES_EXCERPT,
        ["-P", _, "ACCEPT" | "DROP"] => IPTABLES_EXCERPT,
        ["table", "ip" | "ip6" | "inet", _, "{"] => {
            "the text that `nft` prints; use `nft -j list ruleset`"
        }
        ["IP", "Virtual", "Server", ..] | ["-A" | "-a", "-t" | "-u", _, "-s" | "-r", ..] => {
            "some IPVS rules; put the whole output of `ipvsadm -Sn` in a file of its own"
        }
        ["ID", "Frontend", ..]
        | ["Frontend", "Service", "Type", ..]
        | ["SERVICE", "ADDRESS", "BACKEND", ..]
        | ["\"frontend-address\":", ..] => CILIUM,
        ["POD", "ID", "CREATED", ..] => "the table of `crictl pods`; use `crictl pods -o json`",
        _ => return None,
    })
}

/// The rules that an excerpt lacks would look like kube-proxy's fault.
const IPTABLES_EXCERPT: &str =
    "some iptables rules; put the whole output of `iptables-save` in a file of its own";

/// `describe` aligns its values. Where that spacing is lost, its keys and their values still tell.
pub fn is_describe(line: &str, words: &[&str]) -> bool {
    match words {
        ["Name:", _] => line.contains("Name:  ") || line.contains("Name:\t"),
        [
            "Labels:" | "Annotations:" | "Selector:" | "Endpoints:" | "Events:",
            value,
            ..,
        ] => {
            *value == "<none>"
                || value.contains('=')
                || value.starts_with(|c: char| c.is_ascii_digit())
        }
        _ => false,
    }
}

/// Tells whether the words are the heading of any table of kubectl's.
pub fn is_heading(words: &[&str]) -> bool {
    matches!(words, ["NAME" | "NAMESPACE", _, ..] | ["LAST", "SEEN", ..])
        && words[1].starts_with(|c: char| c.is_ascii_uppercase())
        && !words
            .iter()
            .any(|word| word.contains(|c: char| c.is_lowercase()))
}
