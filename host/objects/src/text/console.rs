//! The lines that programs print around their output.

use memchr::memmem;

/// `kubectl cluster-info dump` puts a container's output between these two lines.
pub const LOGS_START: &[u8] = b"==== START logs for ";
pub const LOGS_END: &[u8] = b"==== END logs for ";
/// Its last line starts so. This is no longer than `LOGS_START`, which is as far as the YAML reader looks ahead.
pub const DUMP_END: &[u8] = b"Cluster info dumped ";

const STARTS: &[&[u8]] = &[
    b"Warning: ",
    b"WARNING: ",
    b"level=WARN ",
    b"level=INFO ",
    b"Pulled: ",
    b"Digest: ",
    b"Defaulted container ",
    DUMP_END,
];

pub fn is_console_message(line: &[u8]) -> bool {
    STARTS.iter().any(|start| line.starts_with(start))
        || is_go_log(line)
        || is_klog(line)
        || is_prompt(line)
}

/// Recognises a line such as Helm's `coalesce.go:286: warning:`.
fn is_go_log(line: &[u8]) -> bool {
    let file = line
        .iter()
        .take_while(|byte| byte.is_ascii_lowercase() || **byte == b'_')
        .count();
    line[file..]
        .strip_prefix(b".go:")
        .is_some_and(|rest| rest.first().is_some_and(u8::is_ascii_digit))
}

/// Recognises a line such as `E0302 12:00:00.000001`.
fn is_klog(line: &[u8]) -> bool {
    matches!(
        line,
        [b'I' | b'W' | b'E' | b'F', _, _, _, _, b' ', _, _, b':', ..]
    ) && line[1..5].iter().all(u8::is_ascii_digit)
}

/// Tells whether a line is a command such as `$ kubectl get pods`, with or without a user and a folder before it.
pub fn is_prompt(line: &[u8]) -> bool {
    let start = &line[..line.len().min(160)];
    let Some(end) = start.iter().position(|byte| b"$#%>\n\"'{".contains(byte)) else {
        return false;
    };
    let [b'$' | b'#' | b'%' | b'>', b' ', command @ ..] = &start[end..] else {
        return false;
    };
    let programs = [
        "kubectl ",
        "k ",
        "oc ",
        "crictl ",
        "helm ",
        "kustomize ",
        "sudo ",
        "cat ",
        "iptables-",
        "ip6tables-",
        "nft ",
        "ipvsadm ",
        "cilium ",
        "cilium-dbg ",
        "kubectl.exe ",
    ];
    memmem::find(&start[..end], b": ").is_none()
        && programs
            .iter()
            .any(|program| command.starts_with(program.as_bytes()))
}
