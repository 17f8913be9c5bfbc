//! An API server that fails, lags and forgets on cue. It lists two objects a page.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{kubeconfig, objects};
use crate::harness::write;

const PAGE: usize = 2;
const CORE: [&str; 5] = ["Node", "Pod", "Service", "Endpoints", "Event"];
pub const TOKEN: &str = "mock-token";

pub struct MockApi {
    pub address: SocketAddr,
    state: Arc<Mutex<MockState>>,
}

#[derive(Default)]
pub struct MockState {
    /// By resource, namespace and name.
    objects: BTreeMap<[String; 3], Value>,
    /// An event's version is its position, from 1.
    events: Vec<(String, Value)>,
    /// Each as "METHOD target".
    pub requests: Vec<String>,
    pub forbidden: BTreeSet<&'static str>,
    /// Lists of any other namespace, or of the whole cluster, are forbidden.
    pub only_namespace: Option<&'static str>,
    /// These resources answer 500.
    pub failing: BTreeSet<&'static str>,
    pub serves_no_slices: bool,
    /// Each is sent as it is, once, to the first request whose line holds the text.
    pub scripted: Vec<(&'static str, String)>,
    /// This many continue tokens are refused as expired.
    pub expired_tokens: usize,
    /// These objects are put just before the first request that holds this text is answered.
    pub puts_before: Option<(&'static str, Vec<Value>)>,
    /// A watch from before this version is refused as expired.
    oldest_version: usize,
    /// Ends every watch, and hangs up on every request.
    pub down: bool,
    stopped: bool,
}

impl MockState {
    pub fn put(&mut self, object: &Value) {
        let stored = self.put_unannounced(object);
        self.events.push((
            objects::plural(object),
            json!({"type": "MODIFIED", "object": stored}),
        ));
    }

    /// Reads show it and watches do not, as when a watch lags.
    pub fn put_unannounced(&mut self, object: &Value) -> Value {
        let mut stored = object.clone();
        stored["metadata"]["resourceVersion"] = (self.events.len() + 1).to_string().into();
        self.objects.insert(key(object), stored.clone());
        stored
    }

    pub fn delete(&mut self, object: &Value) {
        let last = self.put_unannounced(object);
        self.objects.remove(&key(object));
        self.events.push((
            objects::plural(object),
            json!({"type": "DELETED", "object": last}),
        ));
    }

    /// Forgets the events so far.
    pub fn compact(&mut self) {
        self.oldest_version = self.events.len();
    }

    pub fn count_requests(&self, part: &str) -> usize {
        self.requests
            .iter()
            .filter(|request| request.contains(part))
            .count()
    }

    fn answer(&mut self, path: &str, query: &str) -> (u16, Value) {
        let slices = json!({"groupVersion": "discovery.k8s.io/v1", "version": "v1"});
        let (namespace, rest) = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["api"] => {
                return (
                    200,
                    json!({"versions": ["v1"], "serverAddressByClientCIDRs": []}),
                );
            }
            ["apis"] if self.serves_no_slices => return (200, json!({"groups": []})),
            ["apis"] => {
                return (
                    200,
                    json!({"groups": [{"name": "discovery.k8s.io", "versions": [slices]}]}),
                );
            }
            ["api", "v1"] => return (200, resources("v1", &CORE)),
            ["apis", "discovery.k8s.io", ..] if self.serves_no_slices => {
                return failure(404, "not found");
            }
            ["apis", "discovery.k8s.io"] => {
                return (
                    200,
                    json!({"name": "discovery.k8s.io", "versions": [slices]}),
                );
            }
            ["apis", "discovery.k8s.io", "v1"] => {
                return (200, resources("discovery.k8s.io/v1", &["EndpointSlice"]));
            }
            ["api", "v1", ref rest @ ..] | ["apis", "discovery.k8s.io", "v1", ref rest @ ..] => {
                match rest {
                    ["namespaces", namespace, rest @ ..] => (Some(*namespace), rest.to_vec()),
                    rest => (None, rest.to_vec()),
                }
            }
            _ => return failure(404, "not found"),
        };
        match rest[..] {
            [resource, ..] if self.forbidden.contains(resource) => {
                failure(403, &format!("{resource} is forbidden"))
            }
            [resource, ..] if self.failing.contains(resource) => failure(500, "storage is broken"),
            [resource]
                if self
                    .only_namespace
                    .is_some_and(|only| namespace != Some(only)) =>
            {
                failure(403, &format!("{resource} is forbidden there"))
            }
            [resource] => self.list(resource, namespace, query),
            [resource, name] => match self
                .objects
                .get(&[resource, namespace.unwrap_or(""), name].map(String::from))
            {
                Some(object) => (200, object.clone()),
                None => failure(404, "not found"),
            },
            _ => failure(404, "not found"),
        }
    }

    fn list(&mut self, resource: &str, namespace: Option<&str>, query: &str) -> (u16, Value) {
        let token = parameter(query, "continue").map(|token| token.parse::<usize>().unwrap());
        let selector = parameter(query, "fieldSelector").unwrap_or_default();
        let is_selected = |object: &&Value| {
            let mut terms = selector.split(',').filter_map(|term| term.split_once('='));
            terms.all(|(field, value)| {
                object.pointer(&format!("/{}", field.replace('.', "/"))) == Some(&json!(value))
            })
        };
        if token.is_some() && self.expired_tokens > 0 {
            self.expired_tokens -= 1;
            return failure(410, "the continue parameter is too old");
        }
        let is_listed =
            |key: &[String; 3]| key[0] == resource && namespace.is_none_or(|only| only == key[1]);
        let all: Vec<_> = self
            .objects
            .iter()
            .filter(|(key, _)| is_listed(key))
            .map(|(_, object)| object)
            .filter(is_selected)
            .collect();
        let start = token.unwrap_or(0);
        let next = (start + PAGE < all.len()).then(|| (start + PAGE).to_string());
        let metadata = json!({"resourceVersion": self.events.len().to_string(), "continue": next});
        (
            200,
            json!({"metadata": metadata, "items": all.iter().skip(start).take(PAGE).collect::<Vec<_>>()}),
        )
    }
}

impl MockApi {
    pub fn start(objects: &[Value]) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            address: socket.local_addr().unwrap(),
            state: Arc::default(),
        };
        objects.iter().for_each(|object| mock.state().put(object));
        let state = mock.state.clone();
        thread::spawn(move || {
            for stream in socket
                .incoming()
                .flatten()
                .take_while(|_| state.lock().is_ok_and(|state| !state.stopped))
            {
                let state = state.clone();
                thread::spawn(move || converse(&stream, &state));
            }
        });
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, MockState> {
        self.state.lock().unwrap()
    }

    pub fn kubeconfig(&self, folder: &Path) -> PathBuf {
        self.kubeconfig_for(folder, json!({"token": TOKEN}))
    }

    pub fn kubeconfig_for(&self, folder: &Path, user: Value) -> PathBuf {
        write(
            folder,
            "kubeconfig",
            kubeconfig(json!({"server": format!("http://{}", self.address)}), user),
        )
    }
}

impl Drop for MockApi {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.down = true;
            state.stopped = true;
        }
        // Wakes the thread that accepts.
        drop(TcpStream::connect(self.address));
    }
}

fn converse(mut stream: &TcpStream, shared: &Mutex<MockState>) -> Option<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let request = head.first()?.strip_suffix(" HTTP/1.1")?;
    let target = request.split_once(' ')?.1;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let number = |name: &str| {
        query
            .split('&')
            .find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok())
    };

    let mut state = shared.lock().ok().filter(|state| !state.down)?;
    state.requests.push(request.to_owned());
    // As a proxy, it tunnels to itself.
    if request.starts_with("CONNECT ") {
        drop(state);
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
        return converse(stream, shared);
    }
    if let Some(position) = state
        .scripted
        .iter()
        .position(|(part, _)| head[0].contains(part))
    {
        return stream
            .write_all(state.scripted.remove(position).1.as_bytes())
            .ok();
    }
    if let Some((_, objects)) = state
        .puts_before
        .take_if(|(text, _)| request.contains(*text))
    {
        objects.iter().for_each(|object| state.put(object));
    }
    let (code, body) = match head
        .iter()
        .any(|line| line.ends_with(&format!("Bearer {TOKEN}")))
    {
        true => state.answer(path, query),
        false => failure(401, "Unauthorized"),
    };
    drop(state);
    write!(
        stream,
        "HTTP/1.1 {code} Mock\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
    )
    .ok()?;
    match number("resourceVersion=").filter(|_| code == 200 && query.contains("watch=true")) {
        Some(version) => watch(
            stream,
            shared,
            path.rsplit('/').next()?,
            version,
            number("timeoutSeconds="),
        ),
        None => stream.write_all(body.to_string().as_bytes()).ok(),
    }
}

fn watch(
    mut stream: &TcpStream,
    shared: &Mutex<MockState>,
    resource: &str,
    mut version: usize,
    seconds: Option<usize>,
) -> Option<()> {
    let started = Instant::now();
    while seconds.is_none_or(|seconds| started.elapsed().as_secs() < seconds as u64) {
        let state = shared.lock().ok().filter(|state| !state.down)?;
        if state.forbidden.contains(resource) || state.failing.contains(resource) {
            return None;
        }
        if version < state.oldest_version {
            return writeln!(
                stream,
                "{}",
                json!({"type": "ERROR", "object": failure(410, "too old").1})
            )
            .ok();
        }
        for (_, event) in state
            .events
            .iter()
            .skip(version)
            .filter(|(of, _)| of == resource)
        {
            // Piece by piece, so that a line spans several reads.
            writeln!(stream, "{event}").ok()?;
        }
        version = version.max(state.events.len());
        drop(state);
        thread::sleep(Duration::from_millis(20));
    }
    Some(())
}

fn parameter(query: &str, name: &str) -> Option<String> {
    let value = query
        .split('&')
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(
        percent_encoding::percent_decode_str(value)
            .decode_utf8()
            .unwrap()
            .into_owned(),
    )
}

fn key(object: &Value) -> [String; 3] {
    let text = |field: &str| {
        object["metadata"][field]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    [objects::plural(object), text("namespace"), text("name")]
}

fn resources(group_version: &str, kinds: &[&str]) -> Value {
    let resource = |kind: &&str| {
        let name = objects::plural(&json!({"kind": kind}));
        json!({"name": name, "singularName": "", "kind": kind, "namespaced": *kind != "Node", "verbs": ["get", "list", "watch"]})
    };
    json!({"groupVersion": group_version, "resources": kinds.iter().map(resource).collect::<Vec<_>>()})
}

fn failure(code: u16, message: &str) -> (u16, Value) {
    (
        code,
        json!({"kind": "Status", "status": "Failure", "code": code, "message": message}),
    )
}
