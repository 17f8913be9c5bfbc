//! etcd, kube-apiserver and the endpoint controllers. There is no kubelet and no scheduler.

use std::env;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rcgen::KeyPair;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::Agent;
use ureq::http::Request;

use super::pki::{self, Authority};
use super::{Process, kubeconfig, objects, wait_until};
use crate::harness::{Run, left_out, write};

/// The users that the server knows, each with its group. A user's token is its name and the lab's secret.
const USERS: [(&str, &str); 4] = [
    ("admin", "system:masters"),
    ("system:kube-controller-manager", "controllers"),
    ("system:node:node-a", "system:nodes"),
    ("guest", "guests"),
];

#[derive(Clone, Copy)]
pub enum Release {
    /// 1.23.6, whose controllers go on publishing an evicted pod.
    Old,
    New,
}

/// It starts with a node and the namespace `shop`, and all of it ends when this is dropped.
pub struct Lab {
    // In the order in which they must go.
    controllers: Option<Process>,
    api_server: Option<Process>,
    etcd: Option<Process>,
    folder: TempDir,
    _alone: MutexGuard<'static, ()>,

    programs: PathBuf,
    kubectl: PathBuf,
    ports: [u16; 3],
    secret: String,
    agent: Agent,
}

impl Lab {
    /// None when the test is left out. Waits for any other lab to end.
    pub fn start(release: Release) -> Option<Self> {
        Self::start_with(release, &[])
    }

    /// With more flags for the API server.
    pub fn start_with(release: Release, flags: &[&str]) -> Option<Self> {
        let new = env::var_os("PODSANE_TEST_KUBERNETES_NEW").map(PathBuf::from);
        let programs = match release {
            Release::Old => env::var_os("PODSANE_TEST_KUBERNETES_OLD").map(PathBuf::from),
            Release::New => new.clone(),
        };
        let Some((programs, new)) = programs.zip(new) else {
            return left_out("kubernetes");
        };
        static ALONE: Mutex<()> = Mutex::new(());
        let alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);

        let folder = TempDir::new().unwrap();
        let authority = Authority::new("lab");
        let signer = KeyPair::generate().unwrap();
        let identity = authority.issue();
        let secret: String = signer.public_key_raw()[1..17]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let tokens = USERS.map(|(user, group)| format!("{user}-{secret},{user},{user},{group}\n"));
        for (name, content) in [
            ("ca.crt", authority.pem()),
            ("server.crt", identity.certificate),
            ("server.key", identity.key),
            ("accounts.pub", signer.public_key_pem()),
            ("accounts.key", signer.serialize_pem()),
            ("tokens.csv", tokens.concat()),
        ] {
            write(folder.path(), name, content);
        }

        let ports = free_ports();
        let mut lab = Self {
            controllers: None,
            api_server: None,
            etcd: Some(start_etcd(
                &new.join("etcd"),
                folder.path(),
                ports[1],
                ports[2],
            )),
            folder,
            _alone: alone,
            programs,
            kubectl: new.join("kubectl"),
            ports,
            secret,
            agent: pki::client(Some(&authority), None),
        };
        lab.start_api_server_with(flags);
        lab.start_controllers();
        lab.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}));
        lab.create(&objects::node());
        Some(lab)
    }

    pub fn start_api_server(&mut self) {
        self.start_api_server_with(&[]);
    }

    /// These flags override the usual ones.
    pub fn start_api_server_with(&mut self, flags: &[&str]) {
        let mut command = Command::new(self.programs.join("kube-apiserver"));
        command.current_dir(self.folder()).args([
            &format!("--etcd-servers=http://127.0.0.1:{}", self.ports[1]),
            &format!("--secure-port={}", self.ports[0]),
            &format!("--service-account-issuer={}", self.server()),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=Node,RBAC",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--service-cluster-ip-range=10.96.0.0/16,fd00:10:96::/112",
        ]);
        self.api_server = Some(self.start_until(command.args(flags), "api-server.log", "/readyz"));
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn stop_controllers(&mut self) {
        self.controllers = None;
    }

    /// After a restart it returns before they have caught up.
    pub fn start_controllers(&mut self) {
        self.start_controllers_with(&[]);
    }

    /// These run besides the endpoint controllers.
    pub fn start_controllers_with(&mut self, others: &[&str]) {
        let usual = [
            "endpoint",
            "endpointslice",
            "endpointslicemirroring",
            "serviceaccount",
        ];
        let mut command = Command::new(self.programs.join("kube-controller-manager"));
        command
            .arg("--kubeconfig")
            .arg(self.kubeconfig("system:kube-controller-manager"))
            .args([
                "--bind-address=127.0.0.1",
                "--secure-port=0",
                "--leader-elect=false",
                "--use-service-account-credentials",
                &format!("--controllers={}", [&usual, others].concat().join(",")),
            ]);
        let sign_of_life = "/api/v1/namespaces/default/serviceaccounts/default";
        self.controllers = Some(self.start_until(&mut command, "controllers.log", sign_of_life));
    }

    pub fn signal_api_server(&self, signal: Signal) {
        self.api_server.as_ref().unwrap().signal(signal);
    }

    /// The files of an etcd that is held still are those of one that has crashed, from which it recovers.
    pub fn back_up_etcd(&self) {
        // It commits what it has acknowledged within a tenth of a second.
        std::thread::sleep(std::time::Duration::from_secs(1));
        let etcd = self.etcd.as_ref().unwrap();
        etcd.signal(Signal::STOP);
        let copied = Run::of(
            Command::new("cp")
                .current_dir(self.folder())
                .args(["-Rp", "etcd", "backup"]),
            b"",
        );
        etcd.signal(Signal::CONT);
        assert_eq!(copied.exit, 0, "{copied:#?}");
    }

    /// Kills etcd and the API server, and starts them from the backup.
    pub fn restore_etcd(&mut self) {
        self.api_server = None;
        self.etcd = None;
        std::fs::remove_dir_all(self.folder().join("etcd")).unwrap();
        std::fs::rename(self.folder().join("backup"), self.folder().join("etcd")).unwrap();
        self.etcd = Some(start_etcd(
            &self.kubectl.with_file_name("etcd"),
            self.folder(),
            self.ports[1],
            self.ports[2],
        ));
        self.start_api_server();
    }

    fn start_until(&self, command: &mut Command, log: &str, path: &str) -> Process {
        let mut process = Process::start(command, &self.folder().join(log));
        wait_until(path, || {
            process.assert_running();
            self.request("admin", "GET", path, &Value::Null).is_ok()
        });
        process
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The folder of this release's programs, kubectl among them.
    pub fn programs(&self) -> &Path {
        &self.programs
    }

    fn server(&self) -> String {
        format!("https://127.0.0.1:{}", self.ports[0])
    }

    /// For "admin", or for "guest", who may do nothing until a test grants it.
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.kubeconfig_with_token(user, &format!("{user}-{}", self.secret))
    }

    pub fn kubeconfig_with_token(&self, name: &str, token: &str) -> PathBuf {
        let cluster =
            json!({"server": self.server(), "certificate-authority": self.folder().join("ca.crt")});
        write(
            self.folder(),
            &format!("{}.kubeconfig", name.replace(':', "-")),
            kubeconfig(cluster, json!({"token": token})),
        )
    }

    /// As admin.
    pub fn kubectl(&self, args: &[&str], stdin: &str) -> Run {
        let mut command = Command::new(&self.kubectl);
        command
            .env("KUBECONFIG", self.kubeconfig("admin"))
            .arg("--cache-dir")
            .arg(self.folder().join("cache"));
        Run::of(command.args(args), stdin.as_bytes())
    }

    /// The body of the answer, or the error's message. A PATCH is a merge patch.
    pub fn request(
        &self,
        user: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value, String> {
        let request = Request::builder()
            .method(method)
            .uri(self.server() + path)
            .header("Authorization", format!("Bearer {user}-{}", self.secret))
            .header(
                "Content-Type",
                if method == "PATCH" {
                    "application/merge-patch+json"
                } else {
                    "application/json"
                },
            );
        let sent = match body {
            Value::Null => self.agent.run(request.body(()).unwrap()),
            body => self.agent.run(request.body(body.to_string()).unwrap()),
        };
        let mut response = sent.map_err(|error| error.to_string())?;
        let text = response
            .body_mut()
            .read_to_string()
            .map_err(|error| error.to_string())?;
        if response.status().is_success() {
            Ok(serde_json::from_str(&text).unwrap_or_default())
        } else {
            Err(text)
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("admin", "GET", path, &Value::Null).unwrap()
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.request("admin", "POST", &objects::collection_path(object), object)
            .unwrap()
    }
}

fn start_etcd(program: &Path, folder: &Path, client_port: u16, peer_port: u16) -> Process {
    let client = format!("http://127.0.0.1:{client_port}");
    let peer = format!("http://127.0.0.1:{peer_port}");
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .args(["--name=lab", "--data-dir=etcd", "--unsafe-no-fsync"])
        .args([
            format!("--listen-client-urls={client}"),
            format!("--advertise-client-urls={client}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=lab={peer}"),
        ]);
    Process::start(&mut command, &folder.join("etcd.log"))
}

/// Below the range that the kernel hands out, so that no connection takes one while its server is down.
fn free_ports() -> [u16; 3] {
    let first = 20_000 + (std::process::id() % 3_000) as u16 * 3;
    let mut free = (first..32_000).filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    [(); 3].map(|()| free.next().unwrap())
}
