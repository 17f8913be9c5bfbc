//! `podsane export node-script`, run against mock programs on a mock node.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Run, check, fixture, podsane, program, set, write};

/// All that the script may ask of a node, besides the programs that it collects from.
const BASIC_PROGRAMS: [&str; 11] = [
    "basename", "cat", "cmp", "cp", "cut", "grep", "head", "mkdir", "rm", "sort", "tr",
];
const LEASES: &str = "run/cni-ipam-state/pods";

struct Node(TempDir);

impl Node {
    fn new() -> Self {
        let node = Self(TempDir::new().unwrap());
        fs::create_dir(node.path().join("bin")).unwrap();
        for name in BASIC_PROGRAMS {
            symlink(program(name).unwrap(), node.path().join("bin").join(name)).unwrap();
        }
        node
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, path: &str, content: &str) {
        write(&self.path().join("root"), path, content);
    }

    /// Each call is logged. A program that reads its input would eat a script that is piped to `sh -s`.
    fn mock(&self, name: &str, body: &str) {
        let script = format!("#!/bin/sh\necho \"{name} $*\" >>calls\ncat >/dev/null\n{body}\n");
        let file = write(&self.path().join("bin"), name, script);
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn collect(&self) -> Run {
        let script = podsane(["export", "node-script"]).stdout;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-s", "node a"])
            .current_dir(self.path())
            .env_clear();
        shell
            .env("PATH", self.path().join("bin"))
            .env("NODE_ROOT", self.path().join("root"));
        Run::of(&mut shell, script.as_bytes())
    }

    fn collected(&self) -> BTreeSet<String> {
        let folder = self.path().join("node a");
        let mut files = BTreeSet::new();
        let mut pending = vec![folder.clone()];
        while let Some(path) = pending.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => {
                    files.insert(path.strip_prefix(&folder).unwrap().display().to_string());
                }
            }
        }
        files
    }
}

fn id(digit: char) -> String {
    digit.to_string().repeat(64)
}

#[test]
fn it_collects_one_consistent_state_of_a_node_that_changes_meanwhile() {
    let node = Node::new();
    let [steady, ending, starting, ended, leaked] = ['1', '2', '3', '4', '5'].map(id);
    let config = json!({"name": "pods", "plugins": [{"ipam": {"type": "host-local", "dataDir": "/run/cni-ipam-state"}}]});
    node.write("etc/cni/net.d/10-pods.conflist", &format!("{config:#}"));
    for (name, content) in [
        ("1", &steady),
        ("2", &ending),
        ("4", &ended),
        ("5", &leaked),
    ] {
        node.write(
            &format!("{LEASES}/10.244.0.{name}"),
            &format!("{content}\r\neth0"),
        );
    }
    node.write(&format!("{LEASES}/fd00::6"), "");
    node.write(&format!("{LEASES}/last_reserved_ip.0"), "10.244.0.5");
    node.write(
        "var/lib/cni/networks/pods/10.244.9.9",
        "from before the dataDir was set",
    );
    node.write("var/lib/cni/networks/storage/192.168.5.2", &steady);

    let sandbox = |id: &String| {
        let pod = json!({"name": format!("web-{}", &id[..1]), "namespace": "shop", "uid": id});
        json!({"id": id, "metadata": pod, "state": "SANDBOX_READY", "createdAt": "2026-03-02T10:00:00Z"})
    };
    let list = json!({"items": ([&steady, &ending, &starting].map(sandbox))});
    let inspected = |id| json!({"status": sandbox(id)});
    let crictl = format!(
        r#"case "$*" in
          "pods -o json") rm root/{LEASES}/10.244.0.4; echo {starting} >root/{LEASES}/10.244.0.3; echo '{list}' ;;
          "pods -q") echo {steady}; echo {ending}; echo {starting} ;;
          *{steady}) echo '{}' ;;
          *{starting}) echo '{}' ;;
          *) rm root/{LEASES}/10.244.0.2; echo '{{"status":'; exit 1 ;;
        esac"#,
        inspected(&steady),
        inspected(&starting),
    );
    node.mock("crictl", &crictl);
    let cat = |path: &str| format!("cat '{}'", fixture(&format!("kube-proxy/{path}")).display());
    node.mock("iptables-nft-save", &cat("variants/iptables-save.txt"));
    node.mock("iptables-legacy-save", "");
    node.mock("ip6tables-save", "echo '*nat'; exit 1");
    let tables = r#"if [ "$*" = "list tables" ]; then echo "table ip kube-proxy"; exit; fi"#;
    node.mock(
        "nft",
        &format!("{tables}\n{}", cat("variants/nft-ruleset.json")),
    );
    node.mock("ipvsadm", &cat("ipvs-healthy/node-a/ipvsadm-Sn.txt"));
    node.write("proc/net/ip_vs", "");

    let run = node.collect();
    assert!(
        run.exit == 0 && run.stderr.contains("left out: ip6tables-save failed"),
        "{run:#?}"
    );
    let mut expected = set([
        "crictl-inspectp.json",
        "crictl-pods.json",
        "iptables-nft-save.txt",
        "ipvsadm-Sn.txt",
        "nft-ip.json",
        "var/lib/cni/networks/storage/192.168.5.2",
    ]);
    let leases = [
        "10.244.0.1",
        "10.244.0.2",
        "10.244.0.3",
        "10.244.0.5",
        "fd00::6",
    ];
    expected.extend(leases.map(|address| format!("{LEASES}/{address}")));
    assert_eq!(node.collected(), expected);

    let inspect = |id: &str| format!("crictl inspectp -o json {id}\n");
    let calls = format!(
        "crictl pods -o json\ncrictl pods -q\n{}iptables-nft-save \niptables-legacy-save \nip6tables-save \n\
         nft list tables\nnft -j list table ip kube-proxy\nnft list tables\nipvsadm -Sn\n",
        [&steady, &ending, &starting].map(|id| inspect(id)).concat(),
    );
    assert_eq!(
        fs::read_to_string(node.path().join("calls")).unwrap(),
        calls
    );

    let report = check([node.path().join("node a")]).json();
    assert_eq!(report["problems"], json!([]));
    let objects = &report["summary"]["objects"];
    assert_eq!(
        [
            &objects["Sandbox"],
            &objects["IPLease"],
            &objects["ProxyService"]
        ],
        [3, 6, 21],
        "{objects}"
    );
}

#[test]
fn only_the_script_is_printed_without_an_output_file() {
    podsane(["export", "component"]).assert_refused(&["--output"]);
}

#[test]
fn it_goes_on_past_what_a_node_lacks_and_never_writes_into_an_old_folder() {
    let node = Node::new();
    node.write("var/lib/cni/networks/bridge/10.244.0.1", &id('1'));
    // It would load the kernel's module, which this node does not use.
    node.mock("ipvsadm", "");
    let run = node.collect();
    assert!(
        run.exit == 0 && run.stderr.contains("left out: there is no crictl"),
        "{run:#?}"
    );
    assert_eq!(
        node.collected(),
        set(["var/lib/cni/networks/bridge/10.244.0.1"])
    );
    assert!(!node.path().join("calls").exists());

    node.write("var/lib/cni/networks/bridge/10.244.0.2", &id('2'));
    assert_eq!((node.collect().exit, node.collected().len()), (1, 1));
}
