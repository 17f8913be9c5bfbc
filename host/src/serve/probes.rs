//! The routes of the plain port.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use super::Server;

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
        (StatusCode::SERVICE_UNAVAILABLE, format!("not listed and watched yet: {kinds}\n"))
    }
}

async fn metrics(State(server): State<Arc<Server>>) -> impl IntoResponse {
    let text = server.metrics.encode(&server.config().store);
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
