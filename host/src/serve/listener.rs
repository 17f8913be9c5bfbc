//! Accepts connections and speaks HTTP on them.
//!
//! A few connections get a thread of their own. HTTP/1.1 carries one request at a time, so a review can run right on
//! that thread. That saves two thread switches, and gives about 15% more reviews a second. The others are tasks, which
//! cost little memory however many there are.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result};
use axum::Router;
use futures::FutureExt;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper::{Request, Version};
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

use super::connections::{Connection, Connections};
use super::logging::Throttle;
use super::options::ServerLimits;
use super::tls::Tls;

/// An API server closes an idle connection after 90 s. Closing it first could race with a review.
const IDLE_TIME: Duration = Duration::from_secs(120);

/// For a request that had begun when its connection was told to close. No API server waits longer.
const CLOSING_TIME: Duration = Duration::from_secs(30);

const LONGEST_HEADERS: u32 = 64 * 1024;
const MOST_STREAMS: u32 = 64;

/// What an HTTP/2 client may send before it is read. Streams that wait to be read leave some for the others.
const CONNECTION_WINDOW: u32 = 256 * 1024;
const STREAM_WINDOW: u32 = 64 * 1024;

/// An extension of a request whose handler may block its thread.
#[derive(Clone, Copy)]
pub struct MayBlock;

pub struct Listener {
    pub address: SocketAddr,
    accepting: JoinHandle<()>,
    /// Every connection holds a receiver.
    closing: watch::Sender<bool>,
}

struct Port {
    routes: Router,
    tls: Option<Arc<Tls>>,
    limits: ServerLimits,
    threads: Arc<Semaphore>,
    log: Throttle,
}

/// A connection that has been accepted.
struct Accepted {
    port: Arc<Port>,
    connection: Arc<Connection>,
    closing: watch::Receiver<bool>,
    has_thread: bool,
}

impl Listener {
    /// At most `threads` connections have a thread of their own.
    pub async fn start(
        address: SocketAddr,
        routes: Router,
        tls: Option<Arc<Tls>>,
        limits: ServerLimits,
        threads: usize,
    ) -> Result<Self> {
        raise_open_file_limit();
        let socket = bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        let address = socket.local_addr()?;
        let port = Port {
            routes,
            tls,
            limits,
            threads: Arc::new(Semaphore::new(threads)),
            log: Throttle::default(),
        };
        let (closing, told) = watch::channel(false);
        Ok(Self {
            address,
            accepting: tokio::spawn(Arc::new(port).accept(socket, told)),
            closing,
        })
    }

    /// Takes no more connections, and returns when the open ones have finished their requests.
    pub async fn drain(self) {
        self.accepting.abort();
        self.closing.send_replace(true);
        self.closing.closed().await;
    }
}

impl Port {
    async fn accept(self: Arc<Self>, socket: TcpListener, closing: watch::Receiver<bool>) {
        let mut connections = Connections::new(self.limits.max_connections);
        loop {
            let started = match socket.accept().await {
                Ok((stream, peer)) => {
                    self.start(stream, peer, connections.admit().await, closing.clone())
                }
                Err(error) => Err(error),
            };
            if let Err(error) = started {
                self.log
                    .pass(|| warn!(reason = %error, "cannot accept a connection"));
                // Files or threads have run out, and trying at once would only spin.
                sleep(Duration::from_millis(100)).await;
            }
        }
    }

    fn start(
        self: &Arc<Self>,
        stream: TcpStream,
        peer: SocketAddr,
        connection: Arc<Connection>,
        closing: watch::Receiver<bool>,
    ) -> io::Result<()> {
        let stream = stream.into_std()?;
        let thread_permit = self.threads.clone().try_acquire_owned().ok();
        let accepted = Accepted {
            port: self.clone(),
            connection,
            closing,
            has_thread: thread_permit.is_some(),
        };
        let port = self.clone();
        let log_refusal = move |served: io::Result<()>| {
            if let Err(error) = served {
                port.log
                    .pass(|| warn!(%peer, reason = %error, "connection refused"));
            }
        };
        match thread_permit {
            Some(permit) => drop(thread::Builder::new().name("connection".into()).spawn(
                move || {
                    let runtime = tokio::runtime::Builder::new_current_thread()
                        .enable_all()
                        .build();
                    log_refusal(
                        runtime.and_then(|runtime| runtime.block_on(accepted.serve(stream))),
                    );
                    drop(permit);
                },
            )?),
            None => drop(tokio::spawn(accepted.serve(stream).map(log_refusal))),
        }
        Ok(())
    }
}

impl Accepted {
    async fn serve(self, stream: std::net::TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let stream = TcpStream::from_std(stream)?;
        let serve = async {
            let Some(tls) = &self.port.tls else {
                self.serve_http(stream).await;
                return Ok(());
            };
            match timeout(self.port.limits.read_timeout, tls.acceptor().accept(stream)).await? {
                Ok(stream) => self.serve_http(stream).await,
                // A load balancer's check, or a spare connection that was never needed.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                Err(error) => return Err(error),
            }
            Ok(())
        };
        tokio::select! {
            biased;
            served = serve => served,
            () = self.connection.evicted() => {
                self.port.log.pass(|| warn!("an idle connection was closed for a new one (--max-connections)"));
                Ok(())
            }
        }
    }

    async fn serve_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
        let routes = TowerToHyperService::new(self.port.routes.clone());
        let connection = self.connection.clone();
        let has_thread = self.has_thread;
        let service = service_fn(move |mut request: Request<Incoming>| {
            // An HTTP/2 connection carries other requests meanwhile.
            if has_thread && request.version() != Version::HTTP_2 {
                request.extensions_mut().insert(MayBlock);
            }
            let in_flight = connection.start_request();
            routes.call(request).inspect(move |_| drop(in_flight))
        });
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(LONGEST_HEADERS as usize);
        builder
            .http2()
            .max_header_list_size(LONGEST_HEADERS)
            .max_concurrent_streams(MOST_STREAMS);
        builder
            .http2()
            .initial_connection_window_size(CONNECTION_WINDOW)
            .initial_stream_window_size(STREAM_WINDOW);
        let mut http = pin!(builder.serve_connection(TokioIo::new(stream), service));

        // One timer for the connection, where hyper's own header limit would set one for each request,
        // and would not cover HTTP/2.
        let quiet = async {
            sleep(self.port.limits.read_timeout).await;
            while self.connection.was_used() && self.connection.idle_time() < IDLE_TIME {
                sleep(IDLE_TIME.saturating_sub(self.connection.idle_time())).await;
            }
        };
        let mut closing = self.closing.clone();
        tokio::select! {
            biased;
            _ = http.as_mut() => return,
            () = closing.wait_for(|closing| *closing).map(drop) => {}
            () = quiet => if !self.connection.was_used() { return },
        }
        http.as_mut().graceful_shutdown();
        let _ = timeout(CLOSING_TIME, http).await;
    }
}

/// `::` stands for every address, also on a kernel that has no IPv6.
async fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(error)
            if address.ip() == Ipv6Addr::UNSPECIFIED
                && Errno::from_io_error(&error) == Some(Errno::AFNOSUPPORT) =>
        {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    }
}

/// Two full ports take more descriptors than the usual soft limit of 1,024.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    );
}
