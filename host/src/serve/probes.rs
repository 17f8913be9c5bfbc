//! The routes of the plain port.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;

use super::metrics::MetricsFormat;
use super::server::Server;

pub fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readiness", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(server)
}

async fn readiness(State(server): State<Arc<Server>>) -> impl IntoResponse {
    if server.stopping.load(Ordering::Relaxed) {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n".to_owned())
    } else if server.synced.load(Ordering::Relaxed) {
        (StatusCode::OK, "ok\n".to_owned())
    } else {
        let kinds = server.config().store.stale_kinds().join(", ");
        (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("not listed and watched yet: {kinds}\n"),
        )
    }
}

async fn metrics(State(server): State<Arc<Server>>, headers: HeaderMap) -> impl IntoResponse {
    let accepted = headers
        .get(ACCEPT)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let is_classic = accepted.contains("text/plain") && !accepted.contains("openmetrics");
    let format = if is_classic {
        MetricsFormat::Prometheus
    } else {
        MetricsFormat::OpenMetrics
    };
    (
        [(CONTENT_TYPE, format.content_type())],
        server.metrics.encode(server.config().kinds(), format),
    )
}
