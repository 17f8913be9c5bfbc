//! Accepts connections, and gives each a thread. An HTTP/1.1 connection carries one request at a time, so a
//! review can block that thread: it needs no hand-over, and a policy that loops holds up nobody else.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result};
use axum::Router;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::logging::Throttle;
use super::options::ServerLimits;
use super::tls::Tls;

/// An API server closes an idle connection after 90 s. Closing it first could race with a review.
const IDLE_TIME: Duration = Duration::from_secs(120);

/// For a request that had begun when its connection was told to close. No API server waits longer.
const CLOSING_TIME: Duration = Duration::from_secs(30);

const LONGEST_HEADERS: u32 = 64 * 1024;
const MOST_STREAMS: u32 = 64;

/// What an HTTP/2 client may send before it is read. Streams that wait for room leave some for the others.
const CONNECTION_WINDOW: u32 = 256 * 1024;
const STREAM_WINDOW: u32 = 64 * 1024;

pub struct Listener {
    pub address: SocketAddr,
    accepting: JoinHandle<()>,
    /// Every connection holds a receiver.
    closing: watch::Sender<bool>,
}

struct Port {
    routes: Router,
    tls: Option<Arc<Tls>>,
    read_timeout: Duration,
    log: Throttle,
}

impl Listener {
    pub async fn start(
        address: SocketAddr,
        routes: Router,
        tls: Option<Arc<Tls>>,
        limits: ServerLimits,
    ) -> Result<Self> {
        raise_open_file_limit();
        let socket = bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        let address = socket.local_addr()?;
        let port = Arc::new(Port { routes, tls, read_timeout: limits.read_timeout, log: Throttle::default() });
        let (closing, told) = watch::channel(false);
        Ok(Self { address, accepting: tokio::spawn(port.accept(socket, limits.max_connections, told)), closing })
    }

    /// Takes no more connections, and returns when the open ones have finished their requests.
    pub async fn drain(self) {
        self.accepting.abort();
        self.closing.send_replace(true);
        self.closing.closed().await;
    }
}

impl Port {
    async fn accept(self: Arc<Self>, socket: TcpListener, most: u16, closing: watch::Receiver<bool>) {
        let room = Arc::new(Semaphore::new(most.into()));
        while let Ok(place) = room.clone().acquire_owned().await {
            let (port, closing) = (self.clone(), closing.clone());
            let started = socket.accept().await.and_then(|(stream, peer)| {
                let stream = stream.into_std()?;
                thread::Builder::new().name("connection".into()).spawn(move || {
                    if let Err(error) = port.serve(stream, closing) {
                        port.log.pass(|| warn!(%peer, reason = %error, "connection refused"));
                    }
                    drop(place);
                })
            });
            if let Err(error) = started {
                self.log.pass(|| warn!(reason = %error, "cannot accept a connection"));
                // Files or threads have run out, and trying at once would only spin.
                sleep(Duration::from_millis(100)).await;
            }
        }
    }

    fn serve(&self, stream: std::net::TcpStream, mut closing: watch::Receiver<bool>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let stream = TcpStream::from_std(stream)?;
            let Some(tls) = &self.tls else {
                self.converse(stream, &mut closing).await;
                return Ok(());
            };
            match timeout(self.read_timeout, tls.acceptor().accept(stream)).await? {
                Ok(stream) => self.converse(stream, &mut closing).await,
                // A load balancer's check, or a spare connection that was never needed.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                Err(error) => return Err(error),
            }
            Ok(())
        })
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        closing: &mut watch::Receiver<bool>,
    ) {
        let asked = AtomicBool::new(false);
        let routes = TowerToHyperService::new(self.routes.clone());
        let service = service_fn(|request| {
            asked.store(true, Ordering::Relaxed);
            routes.call(request)
        });
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(LONGEST_HEADERS as usize);
        builder.http2().max_header_list_size(LONGEST_HEADERS).max_concurrent_streams(MOST_STREAMS);
        builder.http2().initial_connection_window_size(CONNECTION_WINDOW).initial_stream_window_size(STREAM_WINDOW);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

        // One timer for the connection, where hyper's own header limit would set one for each request,
        // and would not cover HTTP/2. Returns whether the connection was ever used.
        let quiet = async {
            sleep(self.read_timeout).await;
            let used = asked.load(Ordering::Relaxed);
            while asked.swap(false, Ordering::Relaxed) {
                sleep(IDLE_TIME).await;
            }
            used
        };
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            _ = closing.wait_for(|closing| *closing) => {}
            used = quiet => if !used { return },
        }
        connection.as_mut().graceful_shutdown();
        let _ = timeout(CLOSING_TIME, connection).await;
    }
}

/// `::` stands for every address, also on a kernel that has no IPv6.
async fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(error)
            if address.ip() == Ipv6Addr::UNSPECIFIED && Errno::from_io_error(&error) == Some(Errno::AFNOSUPPORT) =>
        {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    }
}

/// A connection's runtime takes several descriptors, and the usual soft limit is only 1,024.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
