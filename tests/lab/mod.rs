//! Clusters for tests, on loopback: a real control plane, and a mock for what a real one will not do on cue.
//! Node and pod addresses are only data.

mod control_plane;
mod kubelet;
mod mock;
pub mod objects;
pub mod pki;
mod process;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use control_plane::{Lab, Release};
pub use kubelet::items;
pub use mock::{MockApi, TOKEN as MOCK_TOKEN};
pub use process::{Ended, Process};
use serde_json::{Value, json};

/// Far more than anything takes, since the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until there is an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = poll() {
            return answer;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// With one context, named "lab".
pub fn kubeconfig(cluster: Value, user: Value) -> String {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    });
    config.to_string()
}
